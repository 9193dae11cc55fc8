import http.client
import json
import shutil

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec

from benchmarks.label_server import wait_for

MODEL = "kidney_ct"
LPS = np.diag([-1, -1, 1, 1])


def studies_of(data, root, labelled, unlabelled):
    """As a folder of MONAI Label's."""
    (root / "labels" / "final").mkdir(parents=True)
    for number in (*labelled, *unlabelled):
        shutil.copyfile(data / f"case_{number:05}" / "imaging.nii.gz", root / f"case_{number:05}.nii.gz")
    for number in labelled:
        shutil.copyfile(truth_of(data, f"case_{number:05}"), root / "labels" / "final" / f"case_{number:05}.nii.gz")
    return root


def truth_of(data, name):
    return data / name / "segmentation.nii.gz"


def load(path):
    """The voxels and the affine, by other readers than ours."""
    if ".nii" in str(path):
        return np.asarray(nib.load(path).dataobj), nib.load(path).affine
    image = SimpleITK.ReadImage(path)
    lps = from_matvec(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin())
    return SimpleITK.GetArrayFromImage(image).T, LPS @ lps


def store(path, array, affine, fields=()):
    if ".nii" in path.name:
        nib.Nifti1Image(array, affine).to_filename(path)
        return str(path)
    lps, image = LPS @ affine, SimpleITK.GetImageFromArray(array.T)
    image.SetSpacing(np.linalg.norm(lps[:3, :3], axis=0).tolist())
    image.SetDirection((lps[:3, :3] / image.GetSpacing()).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    for name, value in dict(fields).items():
        image.SetMetaData(name, value)
    SimpleITK.WriteImage(image, path)
    return str(path)


def assert_same_mask(found, expected):
    (ours, our_affine), (theirs, their_affine) = load(found), load(expected)
    assert np.count_nonzero(theirs) > 500
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(our_affine, their_affine, atol=1e-3)


def refused(status, cause):
    return pytest.raises(Exception, match=f"Status: {status};.*{cause}")


def ask(server, method, path, body=None, **headers):
    """The status and the detail of a request that the client cannot make."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    assert response.getheader("access-control-allow-origin") is None
    return response.status, json.loads(response.read()).get("detail")


def finished(client, seconds=300):
    wait_for(lambda: not client.train_status(check_if_running=True), seconds)
    return client.train_status()


def epochs_done(client):
    return client.info()["train_stats"][MODEL]["epoch"]
