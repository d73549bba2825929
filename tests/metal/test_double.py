"""The double must itself be strict, or passing through it would show nothing."""

import pytest


def test_a_selector_must_be_in_the_sdk_with_its_argument_count(double):
    base = double.strict.NSObject
    with pytest.raises(KeyError):
        type("MTLBuffer", (base,), {"commit": lambda self: None})
    with pytest.raises(AssertionError):
        type("MTLBuffer", (base,), {"length": lambda self, extra: None})


@pytest.mark.parametrize(
    ("rule", "misuse"),
    [
        ("multiple of 16", lambda gpu, commands, encoder: encoder.setThreadgroupMemoryLength_atIndex_(12, 0)),
        ("up to 4 KB", lambda gpu, commands, encoder: encoder.setBytes_length_atIndex_(bytes(4097), 4097, 0)),
        ("no contents", lambda gpu, commands, encoder: gpu.newBufferWithLength_options_(4, 32).contents()),
        ("one encoder at a time", lambda gpu, commands, encoder: commands.blitCommandEncoder()),
        ("no encoder is open", lambda gpu, commands, encoder: commands.commit()),
        ("has not ended", lambda gpu, commands, encoder: (encoder.endEncoding(), encoder.setLabel_(""))),
        ("has a pipeline", lambda g, c, encoder: encoder.dispatchThreads_threadsPerThreadgroup_((1, 1, 1), (1, 1, 1))),
        ("cannot take", lambda gpu, commands, encoder: gpu.newBufferWithLength_options_(4.0, 0)),
        ("cannot take", lambda gpu, commands, encoder: gpu.newBufferWithLength_options_(4)),
    ],
)
def test_it_enforces_metals_rules(double, rule, misuse):
    gpu = double.devices.MTLDevice()
    with double.strict.autorelease_pool(), pytest.raises(double.strict.Violation, match=rule):
        commands = gpu.newCommandQueueWithMaxCommandBufferCount_(1).commandBuffer()
        misuse(gpu, commands, commands.computeCommandEncoder())
    double.host.violations.clear()
