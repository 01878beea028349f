"""A synthetic DICOM whole-slide series, with a file for each level."""

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, VLWholeSlideMicroscopyImageStorage, generate_uid

FRAME = 128


def dataset(**elements):
    made = Dataset()
    made.update(elements)
    return made


def write_series(folder, pixels, mpp=0.5, **changes):
    """`pixels` has sides that are multiples of 256. Gives the instances, level 0 first."""
    folder.mkdir(parents=True)
    shared = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Synthétique^Cas",
        "PatientID": "PATIENT-4711",
        "AccessionNumber": "ACCESSION-0815",
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "SpecimenDescriptionSequence": [dataset(SpecimenIdentifier="SPECIMEN-42", SpecimenUID=generate_uid())],
    } | changes
    for step in (1, 2):
        level = _level(pixels[::step, ::step], mpp * step, step == 1, shared)
        level.save_as(folder / f"level-{step}.dcm", enforce_file_format=True)
    return [dcmread(file) for file in sorted(folder.iterdir())]


def _level(pixels, mpp, original, shared):
    height, width, _ = pixels.shape
    frames = pixels.reshape(height // FRAME, FRAME, width // FRAME, FRAME, 3).swapaxes(1, 2)
    instance = dataset(
        SOPClassUID=VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=generate_uid(),
        Modality="SM",
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
        if original
        else ["DERIVED", "PRIMARY", "VOLUME", "RESAMPLED"],
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixRows=height,
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixFocalPlanes=1,
        NumberOfFrames=frames.shape[0] * frames.shape[1],
        Rows=FRAME,
        Columns=FRAME,
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        SharedFunctionalGroupsSequence=[dataset(PixelMeasuresSequence=[dataset(PixelSpacing=[mpp / 1000] * 2)])],
    )
    instance.update(shared)
    instance.add_new("PixelData", "OB", np.ascontiguousarray(frames).tobytes())
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return instance
