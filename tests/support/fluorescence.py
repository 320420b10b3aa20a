"""Synthetic fluorescence fields, stored as microscopes store them."""

import cv2
import numpy as np
import tifffile

from coverslip.imaging.display import ChannelWindow
from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.windows import choose_windows, refit_windows

HYPHA = (slice(99, 102), slice(60, 240))
GROUND = (slice(220, 290), slice(20, 380))


def field(signal=1500, *, seed=0, ground=100, noise=4, size=(300, 400)):
    """A noisy dark field with three thin hyphae that are `signal` brighter. With a signal of 0, it is empty."""
    glow = np.zeros(size, np.float32)
    for row in (50, 100, 150):
        cv2.line(glow, (40, row), (260, row), 1.0, 4)
    values = ground + signal * glow + np.random.default_rng(seed).normal(0, noise, size)
    return values.round().clip(0, 65535).astype(np.uint16)


def brightfield(exposure, *, seed=0):
    """The same hyphae in transmitted light, where they let 40% through."""
    return field(-0.6 * exposure, seed=seed, ground=exposure, noise=exposure / 300)


def save_tiff(path, values, **options):
    tifffile.imwrite(path, values, **{"metadata": None} | options)
    return path


def save_ome(path, channels, colours=None, axes="CYX"):
    """`channels` has the values by name, and `colours` are OME's RGBA numbers."""
    described = {"Name": list(channels)} | ({"Color": colours} if colours else {})
    metadata = {"axes": axes, "Channel": described, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(path, np.stack(list(channels.values())), ome=True, photometric="minisblack", metadata=metadata)
    return path


def save_qptiff(path, channels):
    """`channels` has the values by name and colour, such as ("DAPI", "0,0,255")."""
    with tifffile.TiffWriter(path) as tiff:
        for (name, colour), values in channels.items():
            description = (
                '<?xml version="1.0" encoding="utf-16"?><PerkinElmer-QPI-ImageDescription>'
                f"<ImageType>FullResolution</ImageType><Name>{name}</Name><Color>{colour}</Color>"
                "</PerkinElmer-QPI-ImageDescription>"
            )
            tiff.write(values, description=description, software="PerkinElmer-QPI", metadata=None, compression="lzw")
    return path


def stored_values(reader, plane=None):
    """What an import has kept: (channels, height, width, samples)."""
    pyramids = [reader.backend.image.pyramid(index, plane) for index in range(len(reader.channels))]
    return np.stack([pyramid.read(0, 0, 0, reader.width, reader.height) for pyramid in pyramids])


def add_field(project, path, values=None, **row):
    """Import a file, or values to be saved there, and fit the project's windows as an import job does."""
    if values is not None:
        save_tiff(path, values)
    slide, _ = import_slide(project=project, source=Source(path), row=ManifestRow(**row), by=None)
    refit_windows(project, None)
    return slide


def choose(slide, by, low, high):
    """Set the project's window for the slide's first channel."""
    channel = slide.channels[0]
    choose_windows(project=slide.project, chosen=[ChannelWindow(channel.key, low, high, channel.colour)], by=by)
