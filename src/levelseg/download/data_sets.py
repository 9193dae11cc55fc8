"""The data sets on offer: their cases, their hosts and their terms."""

from dataclasses import dataclass

IMAGES_URL = "https://huggingface.co/datasets/neheller/KiTS-Challenge-Imaging/resolve/main/images"
NOTICE = """\
{title} is the work of Nicholas Heller and the other organisers and annotators of the KiTS challenge.
Source: {home}
Licence: CC BY-NC-SA 4.0, https://creativecommons.org/licenses/by-nc-sa/4.0/
  Non-commercial use only. Credit the authors, and share what you adapt from it under the same licence.
Cite: {citation}
"""


@dataclass(frozen=True)
class DataSet:
    """
    Attributes:
        own_file: the name of a file that lies beside the cases in a clone of its repository.
        folds_from: the kidney_ct recipe whose `fold_rule` is its published split.
        recipe: the kidney_ct recipe that training on it needs.
    """

    name: str
    title: str
    numbers: tuple[int, ...]
    labels_url: str
    citation: str
    own_file: str
    folds_from: str | None = None
    recipe: str | None = None

    @property
    def cases(self) -> list[str]:
        return [case_name(number) for number in self.numbers]

    @property
    def notice(self) -> str:
        return NOTICE.format(title=self.title, home=f"https://github.com/neheller/{self.name}", citation=self.citation)

    @property
    def notice_file(self) -> str:
        return f"NOTICE-{self.name}.txt"


def case_name(number: int) -> str:
    return f"case_{number:05}"


KITS19 = DataSet(
    name="kits19",
    title="KiTS19",
    numbers=tuple(range(210)),
    labels_url="https://raw.githubusercontent.com/neheller/kits19/master/data",
    citation="N. Heller et al., The KiTS19 Challenge Data, arXiv:1904.00445",
    own_file="kits.json",
    folds_from="reference",
)
KITS23 = DataSet(
    name="kits23",
    title="KiTS23",
    numbers=(*range(300), *range(400, 589)),
    labels_url="https://raw.githubusercontent.com/neheller/kits23/main/dataset",
    citation="N. Heller et al., The KiTS21 Challenge, arXiv:2307.01984",
    own_file="kits23.json",
    recipe="kits23",
)
DATA_SETS = {data_set.name: data_set for data_set in (KITS19, KITS23)}
