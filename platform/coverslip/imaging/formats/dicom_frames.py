"""Decodes single frames of a DICOM file. pydicom would parse the whole header again for each."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import encaps, uid

from coverslip.imaging.conversion.source_image import Band
from coverslip.imaging.errors import UnreadableSlide

NATIVE_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
JPEG_XL_SYNTAXES = ("1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.111", "1.2.840.10008.1.2.4.112")
SYNTAXES = frozenset(
    {*NATIVE_SYNTAXES, *JPEG_XL_SYNTAXES, uid.RLELossless}
    | {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
)
PHOTOMETRICS = frozenset({"MONOCHROME1", "MONOCHROME2", "RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT"})


class DicomFile:
    def __init__(self, path: Path, open_files: ExitStack) -> None:
        self._file = open_files.enter_context(path.open("rb"))
        self.header = pydicom.dcmread(self._file, stop_before_pixels=True)
        element_offset = self._file.tell()
        self.syntax = self.header.file_meta.TransferSyntaxUID
        self.frames = int(self.header.get("NumberOfFrames") or 1)
        if self.syntax in SYNTAXES and not self._file.read(1):
            raise UnreadableSlide("the file is damaged or incomplete: it ends before its pixels")
        self._photometric = self.header.PhotometricInterpretation
        is_subsampled = self._photometric == "YBR_FULL_422" and self.syntax in NATIVE_SYNTAXES
        is_known = self.syntax in SYNTAXES and self._photometric in PHOTOMETRICS and self.header.BitsAllocated >= 8
        if is_subsampled or not is_known:
            raise UnreadableSlide(
                f"it is DICOM of a kind that is not read ({self.syntax.name}, {self._photometric}); "
                "export it as OME-TIFF, or as DICOM with JPEG compression"
            )
        kind = "i" if self.header.PixelRepresentation else "u"
        self.dtype = np.dtype(f"<{kind}{self.header.BitsAllocated // 8}")
        element_header_bytes = 8 if self.syntax == uid.ImplicitVRLittleEndian else 12
        self._pixels_offset = element_offset + element_header_bytes

    def read_frame(self, index: int) -> Band:
        """Grey, with black as 0, or RGB."""
        pixels = np.atleast_3d(self._decode(index)).astype(self.dtype, copy=False)
        if self._photometric == "MONOCHROME1":
            return (-1 if self.dtype.kind == "i" else 2**self.header.BitsStored - 1) - pixels
        is_converted = self.syntax in (uid.JPEGBaseline8Bit, *uid.JPEG2000TransferSyntaxes, *JPEG_XL_SYNTAXES)
        if self._photometric.startswith("YBR_FULL") and not is_converted:
            return pydicom.pixels.convert_color_space(pixels, "YBR_FULL", "RGB")
        return pixels

    def _decode(self, index: int) -> Band:
        shape = (self.header.Rows, self.header.Columns, self.header.SamplesPerPixel)
        if self.syntax in NATIVE_SYNTAXES:
            size = int(np.prod(shape)) * self.dtype.itemsize
            self._file.seek(self._pixels_offset + index * size)
            return self._arrange(self._file.read(size), shape, by_plane=bool(self.header.get("PlanarConfiguration")))
        data = self._encoded_frame(index)
        if self.syntax == uid.RLELossless:
            return self._arrange(bytes(imagecodecs.dicomrle_decode(data, self.dtype)), shape, by_plane=True)
        if self.syntax in uid.JPEGLSTransferSyntaxes:
            return imagecodecs.jpegls_decode(data)
        if self.syntax in uid.JPEG2000TransferSyntaxes:
            return imagecodecs.jpeg2k_decode(data)
        if self.syntax in JPEG_XL_SYNTAXES:
            return imagecodecs.jpegxl_decode(data)
        if self._photometric == "RGB":  # the frame itself need not say so, and would be taken for YCbCr
            return imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB")
        return imagecodecs.jpeg8_decode(data)

    def _arrange(self, data: bytes, shape: tuple[int, int, int], *, by_plane: bool) -> Band:
        values = np.frombuffer(data, self.dtype)
        if by_plane:
            return np.moveaxis(values.reshape(shape[2], *shape[:2]), 0, 2)
        return values.reshape(shape)

    def _encoded_frame(self, index: int) -> bytes:
        if len(self._fragment_offsets) == self.frames:
            self._file.seek(self._fragment_offsets[index])
            return next(encaps.generate_fragments(self._file))
        self._file.seek(self._pixels_offset)
        return encaps.get_frame(self._file, index, number_of_frames=self.frames)

    @cached_property
    def _fragment_offsets(self) -> list[int]:
        self._file.seek(self._pixels_offset)
        encaps.parse_basic_offsets(self._file)
        return encaps.parse_fragments(self._file)[1]
