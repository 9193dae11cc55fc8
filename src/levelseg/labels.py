"""What the values of a mask mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from levelseg.errors import UsageError

DEFAULT_TOLERANCE_MM = 1.0


@dataclass(frozen=True)
class LabelScheme:
    """The classes of a bundle.

    Attributes:
        labels: each class's value, counting from 0 for the background.
        regions: the unions of classes that are scored. By default, each foreground class alone.
        label_map: values in label files, and the class values that they become.
        dicom_codes: for any class, its `category` and `type` in a DICOM SEG, each as [value, scheme, meaning].
        lesions: the classes whose connected parts are counted and measured one by one.
        paired: the classes that have a left and a right.
        tolerances_mm: for any region, how near a surface must lie to count in its surface Dice.
        frames: whether the masks are of a camera's frames, and not of CT scans. Those have one foreground class.

    The four before that may name classes and regions that are absent, so that an overlay need only change the labels.
    """

    labels: Mapping[str, int]
    regions: Mapping[str, Sequence[str]] | None = None
    label_map: Mapping[int, int] = field(default_factory=dict)
    dicom_codes: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    lesions: Sequence[str] = field(default_factory=list)
    paired: Sequence[str] = field(default_factory=list)
    tolerances_mm: Mapping[str, float] = field(default_factory=dict)
    frames: bool = False

    def __post_init__(self) -> None:
        values = list(self.labels.values())
        if not 2 <= len(values) <= 256 or set(values) != set(range(len(values))):
            raise UsageError(f"labels must number 2 to 256 classes as 0, 1, 2, ..., but are {dict(self.labels)}")
        if self.frames and len(values) != 2:
            raise UsageError(f"frames must have a background and one other label, but have {dict(self.labels)}")
        for region, names in (self.regions or {}).items():
            if isinstance(names, str) or not names or not set(names) <= set(self.labels):
                raise UsageError(f"region {region} must list labels ({', '.join(self.labels)}), but is {names!r}")
        for name, codes in self.dicom_codes.items():
            triples = [codes.get(part) for part in ("category", "type")] if isinstance(codes, Mapping) else [None]
            if not all(isinstance(triple, list | tuple) and len(triple) == 3 for triple in triples):
                raise UsageError(
                    f"dicom_codes#{name} must give category and type as [value, scheme, meaning], but is {codes}"
                )
        if not all(isinstance(mm, int | float) and mm >= 0 for mm in self.tolerances_mm.values()):
            raise UsageError(f"tolerances_mm must give each region a length, but is {dict(self.tolerances_mm)}")
        # JSON keeps keys as text.
        mapping = {str(source): target for source, target in self.label_map.items()}
        if not all(source.removeprefix("-").isdecimal() and target in values for source, target in mapping.items()):
            raise UsageError(f"label_map must take whole numbers to labels {values}, but is {dict(self.label_map)}")
        object.__setattr__(self, "label_map", {int(source): target for source, target in mapping.items()})

    @property
    def names(self) -> list[str]:
        """The classes in the order of their values."""
        return sorted(self.labels, key=self.labels.__getitem__)

    @property
    def lesion_names(self) -> list[str]:
        return [name for name in self.names[1:] if name in self.lesions]

    @property
    def class_of(self) -> dict[int, int]:
        """Each value that a label file may hold, and its class."""
        return {value: value for value in self.labels.values()} | dict(self.label_map)

    @property
    def unmapped(self) -> "LabelScheme":
        """For masks that hold the classes themselves, as a model's do."""
        return replace(self, label_map={})

    @property
    def mask_suffix(self) -> str:
        """Of the masks that a run keeps."""
        return ".png" if self.frames else ".nii.gz"

    def tolerance_mm(self, region: str) -> float:
        return self.tolerances_mm.get(region, DEFAULT_TOLERANCE_MM)

    @property
    def region_values(self) -> dict[str, list[int]]:
        regions = self.regions or {name: [name] for name in self.names[1:]}
        return {region: [self.labels[name] for name in names] for region, names in regions.items()}
