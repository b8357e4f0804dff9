import pytest


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 80, 90, 120])
def test_every_kernel_compiles(arch):
    pytest.importorskip("cupy")
    from ringd_kernels.cuda.compiler import compile_for
    from ringd_kernels.cuda.hash.kernels import BUILDS

    for build, names in BUILDS.items():
        code = compile_for(build, arch)
        assert all(name.encode() in code for name in names)
