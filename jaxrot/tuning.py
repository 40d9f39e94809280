"""Every threshold that was fitted to a processor. They choose among ways to a maximum.

Unless marked as an estimate, each is where the two sides drew level, warm and in double precision,
on two cores of an AMD EPYC (most under JAX 0.10). To fit one again, move it and run the command
above it.
"""

import jax
import numpy as np

# python benchmarks/scaling.py shapes

MOST_UNROLLED_ROWS = 6  # of a small matrix that is summed or inverted without a loop
UNROLLED_LOGARITHMS = range(13, 49)  # terms; the compiler unrolls fewer, and then vectorises
MOST_IN_SEQUENCE = 60_000  # loadings; more are worth XLA's threads, and need its pairwise sums
MOST_DOUBLE_MODEL = 100_000  # loadings; above it the Hessian is modelled in single precision


def single_kernel_pays(loadings: jax.ShapeDtypeStruct) -> bool:
    """Beyond these sizes library products win."""
    rows, columns = loadings.shape
    # The kernel adds in long chains, which single precision cannot afford.
    if np.finfo(loadings.dtype).bits == 32 and rows > 20_000:
        return False
    return columns <= 16 or columns <= 20 and rows <= 300


def unrolling_pays(columns: int, correlated: bool) -> bool:
    """Whether to compile at level 3, which elsewhere only takes longer."""
    return 10 < columns < 16 or correlated and not 6 < columns <= 10


def evaluation_microseconds(loadings: jax.ShapeDtypeStruct, numbers: float) -> float:
    """On one core: the products, and the `numbers` that the criterion reads and writes."""
    rows, columns = loadings.shape
    products = max(rows, 4 * columns) * columns**2
    return 0.2 + min(products / 4000, 20 + products / 20_000) + numbers / 4000


def bfgs_microseconds(coordinates: int) -> float:
    """What BFGS adds to each evaluation."""
    return coordinates**2 / 2000


# python benchmarks/peers.py

PIECE_MICROSECONDS = 3000  # long enough to hide Python, short enough to share out evenly
WORTH_A_THREAD = 300  # microseconds
WORTH_A_CALLBACK = 1500  # likewise; for less, a caller's program holds the search itself


def lbfgs_memory(rows: int, columns: int, correlated: bool, modelled: bool) -> int:
    """A longer memory saves evaluations, which pays when they are dear or many."""
    if rows * columns**2 > 1_000_000 or not modelled:
        return 5
    return 2 if correlated or columns > 20 else 1


# python benchmarks/first.py

COMPILE_MICROSECONDS = 2_000_000  # for the plainest search
DIRECT_MICROSECONDS = 400  # for NumPy to run one trip of the solver on a tiny matrix
DIRECT_SLOWDOWN = 4  # of its arithmetic, against compiled code
MOST_DIRECT_BYTES = 2**24  # for one climb
MOST_DIRECT_CALLS = 2  # a job that comes a third time is likely to keep coming

# python benchmarks/huge.py

FEWEST_HUGE_LOADINGS = 400_000  # from here on a matrix is worked through in blocks of rows
FEWEST_SAMPLED_LOADINGS = 200_000  # and from here, if a sample of them can lead the way
BLOCK_LOADINGS = 24_000  # so that a block and all that is made from it stay in the cache
FEWEST_BLOCK_ROWS = 750  # or the products lose their speed
SHARE_MICROSECONDS = 1000  # of the blocks that a thread takes at a time


def moments_pay(columns: int, many_passes: bool) -> bool:
    """The fourth moments cost about 4 passes at 10 factors, and 20 at 28."""
    return columns <= (32 if many_passes else 20)


def sample_rows(columns: int) -> int:
    """Enough that the sample's optima lie in the basins of the matrix's own."""
    return max(60 * columns, 1500)


# python benchmarks/analyses.py

EXTRACTION_PIECE = 50_000  # entries of the correlation matrices that a thread takes at a time
RESAMPLING_PIECE = 2_000_000  # resampled values, likewise
POLYCHORIC_CELLS = 12_000  # of the cross-tables that are fitted at a time
INFLUENCE_VALUES = 100_000  # of the rows' contributions to the correlations, likewise
BLOCK_VALUES = 200_000  # of a tall table, centred and multiplied at a time
CACHED_LOADINGS = 16_000  # of the matrices whose derivatives are taken together
MOST_UNOPTIMISED_SLOPES = 200_000  # in a Jacobian that is compiled in haste
ONE_THREAD_SPECTRA = range(64, 800)  # variables
MOST_WHOLE_SPECTRUM = 100  # variables; beyond, only the leading eigenvectors are computed


MOST_PAIRWISE_VARIABLES = 4000  # beyond, the gaps of a wide table are filled
MOST_LAZY_PRODUCTS = 3000  # rows whose products with each other each chunk may hold
LAZY_CHUNK_BYTES = 2**25


def lanczos_pays(size: int, count: int) -> bool:
    """For a dense matrix, even if the last eigenvalue lies among those of noise."""
    return size >= 1000 + 25 * count


def is_small_for_sparse(rows: int, columns: int, count: int) -> bool:
    return rows * columns <= 250_000 or min(rows, columns) <= 2 * count + 2


def most_dense_columns(many_tangents: bool) -> int:
    """For a derivative through the whole Hessian, with its m^4 entries."""
    return 12 if many_tangents else 6


# python benchmarks/gpu.py. These are estimates: no accelerator has been measured.

ACCELERATION = 100  # over one core, until the clock tells
ACCELERATOR_SLOWNESS = 5  # in starting and compiling, against the processor
TRIP_MICROSECONDS = 100  # to launch the kernels of a trip
MOST_FUSED_LANE_COLUMNS = 12
MOST_LANES = 2**20  # in a piece
WINDOW_BYTES = 2**26  # of the loadings that climb side by side
TILE_LANES = 32  # the threads of a warp
FEWEST_PIECE_BYTES = 2**22  # of loadings; fewer would take just as long


def accelerator_microseconds(work: float, carried: int) -> float:
    """For `work` microseconds of one core, and bytes of loadings that travel there and back."""
    return 20_000 + work / ACCELERATION + carried / 1000
