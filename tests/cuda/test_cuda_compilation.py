"""NVRTC compiles each variant of the kernels. This needs no GPU."""

import pytest

from fastw2v.backends.cuda.device import COMPILER_OPTIONS, build_source

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")

KERNELS = [("word2vec", True), ("word2vec", False), ("glove", False)]


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    return results[0] if results else None


def read_text(get_size, get_text, program):
    text = bytearray(call(get_size, program))
    call(get_text, program, text)
    return text.decode().strip("\0")


def compile_source(source, architecture):
    """Returns the PTX and the compiler's log."""
    options = [*COMPILER_OPTIONS, f"-arch=sm_{architecture}", "-ftz=true", "--ptxas-options=-v"]
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), list(map(str.encode, options)))
    log = read_text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    ptx = read_text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, program)
    call(nvrtc.nvrtcDestroyProgram, program)
    return ptx, log


@pytest.mark.parametrize(("name", "skip_gram"), KERNELS)
@pytest.mark.parametrize(
    ("vector_size", "architecture"), [(100, 90), (1, 75), (300, 90), (768, 80), (1100, 120)]
)
def test_kernel_compiles(name, skip_gram, vector_size, architecture):
    ptx, log = compile_source(build_source(name, vector_size, skip_gram), architecture)
    assert "warning" not in log
    has_vector_atomics = any(".add.v4.f32" in line for line in ptx.splitlines())
    assert has_vector_atomics == (architecture >= 90)
    if vector_size <= 300:
        assert " 0 bytes stack frame" in log
