"""The largest input that we read. Each limit lies well above what scanners make, and is checked from headers."""

from covid_bundle.errors import StudyError

MAX_PIXELS = 8192 * 8192  # in one image
MAX_SLICES = 5000
MAX_VOXELS = 1500 * 1024 * 1024
MAX_HEADER_BYTES = 64 * 2**20
MAX_UNZIPPED_FILE_BYTES = 4 * 2**30
MAX_UNZIPPED_BYTES = 2**40


def check_size(name: object, slices: int, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows * columns, MAX_PIXELS, "pixels in one image"),
        (slices, MAX_SLICES, "slices"),
        (slices * rows * columns, MAX_VOXELS, "voxels"),
    ):
        if count > limit:
            raise StudyError(name, f"has {count:,} {unit}, more than the limit of {limit:,}")
    if min(slices, rows, columns) < 1:
        raise StudyError(name, "holds no pixels")
