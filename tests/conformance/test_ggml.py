import pytest

from conformance.corpus import CorpusUnavailable
from conformance.ggml import CASES


@pytest.mark.parametrize("case", [case for case in CASES if case.quick], ids=lambda case: case.kernel)
def test_unedited_kernel_matches_numpy(device, case):
    try:
        case.check(device)
    except CorpusUnavailable as error:
        pytest.skip(str(error))
