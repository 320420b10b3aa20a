"""Synthetic CZI, ND2, LIF and DICOM files, with no more in them than their readers need."""

import struct
import zlib

import imagecodecs
import numpy as np
from pydicom import Dataset, encaps, uid
from pydicom.dataset import FileMetaDataset

CZI_PIXEL_TYPES = {("uint8", 1): 0, ("uint16", 1): 1, ("uint8", 3): 3, ("uint16", 3): 4}
CZI_COMPRESSIONS = {"none": 0, "jpegxr": 4, "zstd": 5, "split zstd": 6, "raw": 100}


def _czi_segment(name, data):
    return struct.pack("<16sqq", name, len(data), len(data)) + data


def _czi_pixels(pixels, compression):
    if compression == "jpegxr":
        return bytes(imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels.squeeze()), level=1.0))
    plain = pixels[..., ::-1].tobytes()
    if compression == "split zstd":
        return b"\3\1\1" + bytes(imagecodecs.zstd_encode(plain[::2] + plain[1::2]))
    return bytes(imagecodecs.zstd_encode(plain)) if compression == "zstd" else plain


def save_czi(path, blocks, compression="none", mpp=(0.5, 0.5), image_xml=""):
    """`blocks` are pairs of pixels and a place such as {"X": 0, "Y": 0, "C": 1}. With "shrink", it is of a pyramid."""
    entries = []
    with path.open("wb") as file:
        file.seek(544)
        for pixels, place in blocks:
            pixels = np.atleast_3d(pixels)
            starts = {"X": 0, "Y": 0, **place}
            shrink = starts.pop("shrink", 1)
            pixel_type = CZI_PIXEL_TYPES[pixels.dtype.name, pixels.shape[2]]
            fields = (b"DV", pixel_type, file.tell(), 0, CZI_COMPRESSIONS[compression], len(starts))
            entry = struct.pack("<2siqii6xi", *fields)
            for axis, start in starts.items():
                stored = {"X": pixels.shape[1], "Y": pixels.shape[0]}.get(axis)
                entry += struct.pack("<4siifi", axis.encode(), start, stored * shrink if stored else 1, 0, stored or 1)
            data = _czi_pixels(pixels, compression)
            header = struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0")
            file.write(_czi_segment(b"ZISRAWSUBBLOCK", header + data))
            entries.append(entry)
        directory = file.tell()
        file.write(_czi_segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries)))
        distance = '<Distance Id="{}"><Value>{}e-6</Value></Distance>'
        scaling = distance.format("X", mpp[0]) + distance.format("Y", mpp[1])
        xml = f"<Scaling><Items>{scaling}</Items></Scaling><Information><Image>{image_xml}</Image></Information>"
        xml = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
        metadata = file.tell()
        file.write(_czi_segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml))
        file.seek(0)
        file.write(_czi_segment(b"ZISRAWFILE", struct.pack("<i48xqq", 1, directory, metadata).ljust(512, b"\0")))
    return path


def attach_to_czi(path, name, embedded_czi):
    with path.open("r+b") as file:
        entry = struct.pack("<2s10xqi16x8s80s", b"A1", file.seek(0, 2), 0, b"CZI", name.encode())
        header = struct.pack("<i12x", len(embedded_czi)) + entry.ljust(240, b"\0")
        file.write(_czi_segment(b"ZISRAWATTACH", header + embedded_czi))
        directory = file.tell()
        file.write(_czi_segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry))
        file.seek(104)
        file.write(struct.pack("<q", directory))
    return path


def _nd2_value(name, value):
    key = f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(_nd2_value(*item) for item in value.items())
        head = bytes([11, len(name) + 1]) + key
        return head + struct.pack("<IQ", len(value), len(head) + 12 + len(items)) + items + bytes(8 * len(value))
    if isinstance(value, str):
        return bytes([8, len(name) + 1]) + key + f"{value}\0".encode("utf-16-le")
    kind, layout = {bool: (1, "<?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
    return bytes([kind, len(name) + 1]) + key + struct.pack(layout, value)


def _nd2_chunk(name, data, name_bytes=4072):
    return struct.pack("<IIQ", 0x0ABECEDA, name_bytes, len(data)) + name.ljust(name_bytes, b"\0") + data


def save_nd2(path, rgb, mpp=None, compress=False):
    """One frame of a colour camera, whose rows are padded to four bytes."""
    height, width, _ = rgb.shape
    rows = np.pad(rgb[..., ::-1].reshape(height, -1), ((0, 0), (0, -3 * width % 4))).tobytes()
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": len(rows) // height, "uiComp": 3}
    attributes |= {
        "uiBpcInMemory": 8,
        "uiBpcSignificant": 8,
        "uiSequenceCount": 1,
        "eCompression": 0 if compress else 2,
    }
    plane = {"sDescription": "RGB", "uiCompCount": 3, "pFluorescentProbe": {"m_sName": ""}}
    planes = {"uiCount": 1, "sPlaneNew": {"a0": plane}}
    picture = {"bCalibrated": bool(mpp), "dCalibration": mpp or 1.0, "sPicturePlanes": planes}
    chunks = {
        b"ImageAttributesLV!": _nd2_value("SLxImageAttributes", attributes),
        b"ImageMetadataSeqLV|0!": _nd2_value("SLxPictureMetadata", picture),
        b"ImageDataSeq|0!": bytes(8) + (zlib.compress(rows) if compress else rows),
    }
    chunk_map = b""
    with path.open("wb") as file:
        file.write(_nd2_chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32))
        for name, data in chunks.items():
            chunk_map += name + struct.pack("<QQ", file.tell(), len(data))
            file.write(_nd2_chunk(name, data))
        chunk_map += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", file.tell())
        file.write(_nd2_chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", chunk_map, 32))
    return path


def _lif_element(number, name, pixels, axes, mpp):
    """`axes` has a letter for each axis of the array: T, Z, Y, X, C for channels, or S for blue, green and red."""
    dimensions = ""
    channels = [(0, 0, "Gray")]
    for axis, count, step in zip(axes, pixels.shape, pixels.strides, strict=True):
        if axis == "S":
            channels = [(3 - index, index * step, "") for index in range(count)]
        elif axis == "C":
            channels = [(0, index * step, ("Blue", "Green", "Red")[index]) for index in range(count)]
        else:
            dimensions += (
                f'<DimensionDescription DimID="{"_XYZT".index(axis)}" NumberOfElements="{count}" Origin="0" '
                f'Length="{(count - 1) * mpp}e-6" Unit="m" BytesInc="{step}"/>'
            )
    channel = '<ChannelDescription DataType="0" Resolution="{}" ChannelTag="{}" BytesInc="{}" LUTName="{}"/>'
    channel_xml = "".join(channel.format(8 * pixels.itemsize, *fields) for fields in channels)
    description = f"<Channels>{channel_xml}</Channels><Dimensions>{dimensions}</Dimensions>"
    data = f"<Data><Image><ImageDescription>{description}</ImageDescription></Image></Data>"
    return f'<Element Name="{name}">{data}<Memory Size="{pixels.nbytes}" MemoryBlockID="M{number}"/></Element>'


def save_lif(path, images, mpp=0.5):
    """`images` are a name, pixels and their axes each."""
    images = [(name, np.ascontiguousarray(pixels), axes) for name, pixels, axes in images]
    elements = "".join(_lif_element(number, *image, mpp) for number, image in enumerate(images))
    project = f'<Element Name="project"><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{project}</LMSDataContainerHeader>'
    with path.open("wb") as file:
        file.write(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le"))
        for number, (_, pixels, _) in enumerate(images):
            name = f"M{number}"
            file.write(struct.pack("<IIBQBI", 0x70, 2 * len(name) + 14, 0x2A, pixels.nbytes, 0x2A, len(name)))
            file.write(name.encode("utf-16-le"))
            file.write(pixels.data)
    return path


def _dataset(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


DICOM_ENCODERS = {
    uid.JPEGLSLossless: lambda tile: imagecodecs.jpegls_encode(tile, out=4 * tile.nbytes + 1024),
    uid.JPEG2000Lossless: lambda tile: imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False),
    uid.JPEGBaseline8Bit: lambda tile: imagecodecs.jpeg8_encode(tile, level=95),
}


def save_dicom(path, layers, syntax=uid.ExplicitVRLittleEndian, tile_px=64, sparse=False, mpp=(0.5, 0.5), **fields):
    """`layers` has the axes optical path, plane, row, column and sample. Sparse frames are stored last to first."""
    paths, planes, height, width, samples = layers.shape
    frames = []
    groups = []
    for channel, plane, row, column in np.ndindex(paths, planes, -(-height // tile_px), -(-width // tile_px)):
        tile = layers[channel, plane, row * tile_px :, column * tile_px :][:tile_px, :tile_px]
        tile = np.pad(tile, ((0, tile_px - tile.shape[0]), (0, tile_px - tile.shape[1]), (0, 0)), "edge")
        frames.append(bytes(DICOM_ENCODERS.get(syntax, np.ndarray.tobytes)(tile.squeeze())))
        position = _dataset(ZOffsetInSlideCoordinateSystem=plane, RowPositionInTotalImagePixelMatrix=row * tile_px + 1)
        position.ColumnPositionInTotalImagePixelMatrix = column * tile_px + 1
        groups.append(_dataset(PlanePositionSlideSequence=[position]))
        groups[-1].OpticalPathIdentificationSequence = [_dataset(OpticalPathIdentifier=str(channel))]
    measures = _dataset(PixelMeasuresSequence=[_dataset(PixelSpacing=[mpp[1] / 1000, mpp[0] / 1000])])
    optical_paths = [_dataset(OpticalPathIdentifier=str(n), OpticalPathDescription=f"dye {n}") for n in range(paths)]
    bits = 8 * layers.itemsize
    header = _dataset(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage, SOPInstanceUID=uid.generate_uid(), Modality="SM",
        SeriesInstanceUID="1.2.3", ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"], NumberOfFrames=len(frames),
        Rows=tile_px, Columns=tile_px, TotalPixelMatrixRows=height, TotalPixelMatrixColumns=width,
        TotalPixelMatrixFocalPlanes=planes, NumberOfOpticalPaths=paths, OpticalPathSequence=optical_paths,
        SamplesPerPixel=samples, PhotometricInterpretation="RGB" if samples == 3 else "MONOCHROME2",
        PlanarConfiguration=0, BitsAllocated=bits, BitsStored=bits, HighBit=bits - 1, PixelRepresentation=0,
        DimensionOrganizationType="TILED_FULL", SharedFunctionalGroupsSequence=[measures],
    )  # fmt: skip
    if sparse:
        frames.reverse()
        header.update({"DimensionOrganizationType": "TILED_SPARSE", "PerFrameFunctionalGroupsSequence": groups[::-1]})
    header.PixelData = encaps.encapsulate(frames) if syntax in DICOM_ENCODERS else b"".join(frames)
    for keyword, value in fields.items():
        if value is None:
            delattr(header, keyword)
        else:
            setattr(header, keyword, value)
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = syntax
    header.save_as(path, enforce_file_format=True)
    return path
