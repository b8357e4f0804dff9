import pytest


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 90, 120])
@pytest.mark.parametrize(("box", "directions"), [(False, False), (True, False), (False, True), (True, True)])
def test_the_kernel_compiles(arch, box, directions):
    from ringd_kernels.cuda.compiler import compile_for
    from ringd_kernels.cuda.raytracing.program import build

    assert b"trace" in compile_for(build(box=box, directions=directions), arch)
