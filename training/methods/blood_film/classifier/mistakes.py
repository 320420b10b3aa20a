"""Pictures of the objects that the classifier named wrongly with most confidence."""

import heapq
from collections.abc import Sequence
from pathlib import Path

import shapely

from coverslip.imaging.coordinates import Window
from training.methods.blood_film.classifier.labels import LabelledObjects
from training.methods.pictures import MISTAKES_OF_A_KIND, PICTURE_PX, save_picture
from training.methods.results import Guess, Mistake

OBJECTS_ACROSS = 3
SMALLEST_SIDE_PX = 160
HEADING = "The surest wrong classes, each in the middle of its picture"


def draw_mistakes(objects: LabelledObjects, guesses: Sequence[Guess], folder: Path) -> list[Mistake]:
    wrong = [index for index, guess in enumerate(guesses) if guess.answer != objects.marks[index].name]
    surest = heapq.nlargest(2 * MISTAKES_OF_A_KIND, wrong, key=lambda index: max(guesses[index].scores.values()))
    mistakes = []
    for index in surest:
        example = objects.examples[index]
        mark = objects.marks[index]
        x, y = mark.geometry.centroid.coords[0]
        diameter = 2 * float(shapely.minimum_bounding_radius(mark.geometry))
        side = max(SMALLEST_SIDE_PX, OBJECTS_ACROSS * diameter)
        window = Window(x - side / 2, y - side / 2, PICTURE_PX, PICTURE_PX, side / PICTURE_PX)
        file_name = f"class-{index}.png"
        save_picture(folder / file_name, example.image.reader.read(window))
        caption = f"Took {mark.name} for {guesses[index].answer} on {example.name}"
        mistakes.append(Mistake(example.id, caption, file_name, x, y, HEADING))
    return mistakes
