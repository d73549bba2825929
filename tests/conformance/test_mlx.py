import pytest

from conformance import corpus
from conformance.mlx import CASES


@pytest.mark.parametrize("case", [case for case in CASES if case.quick], ids=lambda case: case.kernel)
def test_mlx_kernel(device, case):
    try:
        case.check(device)
    except corpus.CorpusUnavailable as error:
        pytest.skip(str(error))
