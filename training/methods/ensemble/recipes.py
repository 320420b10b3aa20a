"""The three presets, and the recipe that holds what a round has decided."""

from dataclasses import dataclass

from training.methods.data import NEGATIVE, Dataset, SlideImage
from training.methods.interface import Settings

DINO = "vit_small_patch14_dinov2.lvd142m"
EFFICIENTNET = "efficientnet_b0.ra_in1k"
MOBILENET = "mobilenetv3_large_100.ra_in1k"
LOCATOR = MOBILENET  # its Grad-CAM finds the fungi for the synthetic images of fine-tuned members
# What a megapixel costs in a forward pass, in the GFLOP of matrix products that take as long.
PAPER_MEMBERS = {
    "resnet50.a1_in1k": 240,
    "efficientnet_b2.ra_in1k": 90,
    "vit_base_patch32_224.augreg_in21k_ft_in1k": 250,
    "tf_efficientnetv2_s.in21k_ft_in1k": 220,
    "resnetv2_50x1_bit.goog_in21k_ft_in1k": 280,
}
COSTS = {DINO: 330, EFFICIENTNET: 55, MOBILENET: 35, "resnet18.a1_in1k": 80} | PAPER_MEMBERS
DEFAULT_COST = 250

MEMBERS = {
    "quick": (MOBILENET, EFFICIENTNET),
    "standard": (MOBILENET, EFFICIENTNET, DINO),
    "paper": tuple(PAPER_MEMBERS),
}
AUGMENTATIONS = {"poisson": "Poisson blending", "paste": "Plain pasting", "none": "None"}
AUGMENTATION_PHRASES = {"poisson": "Poisson blending", "paste": "plain pasting"}
DEFAULT_AUGMENTATION = {"quick": "none", "standard": "poisson", "paper": "poisson"}
PAPER_SIZE = (952, 716)
PAPER_EPOCHS = 150

# An image's longer side is shrunk or enlarged into this range.
SHORTEST_PX = 224
LONGEST_PX = 1024
MOST_SHRINK = 8  # beyond it, too much would be lost
MOST_PIXELS = 4096**2
# How much of a whole slide is looked at.
SAMPLED_PIXELS = 32 * 256**2
FEWEST_FIELDS = 8
MOST_FIELDS = 32

EXAMPLES_FILE = "examples.json"
OUT_OF_FOLD_FILE = "unswayed.json"


@dataclass(frozen=True)
class Recipe(Settings):
    members: tuple[str, ...]
    labels: tuple[str, ...]
    """The labels that it learns, with `negative` last."""
    answers: tuple[str, ...] = ()
    maps: tuple[str, ...] = ()
    """For each target, the label whose evidence its overlay shows, or an empty string."""
    augmentation: str = "none"
    epochs: int = 0
    """The epochs of fine-tuning. With none, the networks stay frozen and only heads are trained."""
    size_px: tuple[int, int] = PAPER_SIZE
    """The size of the images in fine-tuning."""
    max_seconds: float | None = None
    """The time limit of each member's fine-tuning."""
    dark_ground: bool = False
    mpp: float | None = None
    most_shrink: float = MOST_SHRINK
    least_side_px: int = 0
    """The shortest side of any training image."""
    field_px: int = 0
    """The side of the fields in which it judges a larger image. With 0, it judges every image as a whole."""
    whole_area_px: float = 0
    """The largest working area that it judges as a whole."""
    of_slides: bool = False
    """Whether it learnt from whole slides."""
    seed: int = 0

    @property
    def screens(self) -> bool:
        """Whether the question is if anything is there at all, which one spot can decide."""
        return NEGATIVE in self.labels

    @property
    def fine_tunes(self) -> bool:
        return self.epochs > 0

    @property
    def augments(self) -> bool:
        """Whether it adds synthetic images."""
        return self.augmentation != "none"

    def scale(self, image: SlideImage) -> float:
        """Level-0 pixels to a working pixel. No image is shrunk more than any training image, or cells would vanish."""
        if self.mpp and image.mpp:
            return round(self.mpp / image.mpp, 4)
        if self.of_slides:
            return round(self.most_shrink, 4)
        return round(min(scale_by_size(image), self.most_shrink), 4)

    def working_area(self, image: SlideImage) -> float:
        return image.width * image.height / self.scale(image) ** 2

    def fits(self, image: SlideImage) -> bool:
        """Whether the image, or each of its fields, fits into memory at the working scale."""
        area = self.field_px**2 if self.in_fields(image) else self.working_area(image)
        return area <= MOST_PIXELS

    def in_fields(self, image: SlideImage) -> bool:
        """Whether the image is judged by a sample of fields, since it is much larger than what the heads know."""
        return self.field_px > 0 and self.working_area(image) > self.whole_area_px

    @property
    def field_count(self) -> int:
        """The most fields of one image that are looked at."""
        return max(FEWEST_FIELDS, min(MOST_FIELDS, SAMPLED_PIXELS // self.field_px**2))

    @property
    def fields_kind(self) -> str:
        """The `kind` under which the features of an image's fields are cached."""
        return f"fields{self.field_px}"

    def cache_name(self, member: str, image: SlideImage, kind: str) -> str:
        depth = "shallow" if self.screens else "deep"
        return f"{member}-{depth}-{self.dark_ground:d}-{self.scale(image):g}-{kind}-fp32"


def scale_by_size(image: SlideImage) -> float:
    """The scale that brings the longer side between `SHORTEST_PX` and `LONGEST_PX`."""
    longest = max(image.width, image.height)
    return max(longest / LONGEST_PX, min(1.0, longest / SHORTEST_PX))


def training_labels(data: Dataset) -> tuple[str, ...]:
    """The answers that some training image has, with `negative` last."""
    given = {example.label for example in data.train}
    labels = [answer for answer in data.answers if answer in given]
    return tuple(sorted(labels, key=lambda label: label == NEGATIVE))


def short_name(member: str) -> str:
    """The architecture, without the tag of its weights."""
    return member.split(".")[0]
