"""A graph as machine code for this processor, called with NumPy arrays."""

import ctypes
import functools
import platform
import threading
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from cbjax.vector.emitting import Emitter
from cbjax.vector.graph import Graph, Node, Uncovered
from cbjax.vector.memory import ALIGNMENT, in_memory

# XLA treats denormal numbers as 0, and they are slow. Each entry sets that mode around `run`.
_X86 = """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define void @entry(ptr %arrays, ptr %scratch) {
  %mode = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %mode)
  %before = load i32, ptr %mode
  %flushing = or i32 %before, 32832
  store i32 %flushing, ptr %mode
  call void @llvm.x86.sse.ldmxcsr(ptr %mode)
  call void @run(ptr %arrays, ptr %scratch)
  store i32 %before, ptr %mode
  call void @llvm.x86.sse.ldmxcsr(ptr %mode)
  ret void
}"""
_ARM = """
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
define void @entry(ptr %arrays, ptr %scratch) {
  %before = call i64 @llvm.aarch64.get.fpcr()
  %flushing = or i64 %before, 16777216
  call void @llvm.aarch64.set.fpcr(i64 %flushing)
  call void @run(ptr %arrays, ptr %scratch)
  call void @llvm.aarch64.set.fpcr(i64 %before)
  ret void
}"""
_ENTRIES = {"x86_64": _X86, "amd64": _X86, "aarch64": _ARM, "arm64": _ARM}
_TRAITS = 'noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'

_compiling = threading.Lock()


def require_processor() -> None:
    if platform.machine().lower() not in _ENTRIES:
        raise Uncovered(f"the processor {platform.machine()}")


@functools.cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


def register_bytes() -> int:
    """The size of this processor's widest vectors."""
    return 64 if _features().get("avx512f") else 32 if _features().get("avx2") else 16


class Kernel:
    """Runs a graph in `width` lanes at once. Threads may share it."""

    def __init__(self, graph: Graph, varies: Sequence[bool], width: int) -> None:
        require_processor()
        self.inputs, self.varies, self.width = graph.inputs, varies, width
        self._outputs = graph.outputs
        emitter = Emitter(graph, [is_so and width > 1 for is_so in varies], width)
        self._given, self._results = emitter.given, emitter.results
        self._lanes = {node: emitter.lanes(node) for node in (*self._given, *self._results)}
        self._scratch_bytes = emitter.scratch.size
        held = sum(x.size * x.dtype.itemsize * lanes for x, lanes in self._lanes.items())
        self.bytes = self._scratch_bytes + held
        """The memory that a call needs."""
        run = f"define internal void @run(ptr %arrays, ptr noalias %scratch) {_TRAITS} {{"
        entry = _ENTRIES[platform.machine().lower()]
        lines = [*sorted(emitter.code.declarations), run, emitter.code.text(), "ret void }", entry]
        self.text = "\n".join(lines)
        with _compiling:
            self._engine = _compiled(self.text)
            address = self._engine.get_function_address("entry")
        self._call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(address)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """An input that varies, and every output, has a first axis of lanes."""
        given = [self._laid_out(node, inputs) for node in self._given]
        results = {
            x: np.empty((*x.shape, self._lanes[x]), in_memory(x.dtype)) for x in self._results
        }
        arrays = [*given, *results.values()]
        pointers = np.array([array.ctypes.data for array in arrays], np.uintp)
        scratch = np.empty(self._scratch_bytes + ALIGNMENT, np.uint8)
        self._call(pointers.ctypes.data, scratch.ctypes.data + -scratch.ctypes.data % ALIGNMENT)
        outputs = [results[node].astype(node.dtype, copy=False) for node in self._outputs]
        outputs = [x.transpose(-1, *range(x.ndim - 1)) for x in outputs]
        return [x if len(x) == self.width else x.repeat(self.width, 0) for x in outputs]

    def _laid_out(self, node: Node, inputs: Sequence[np.ndarray]) -> np.ndarray:
        if node.op == "constant":
            return _as_stored(np.frombuffer(node.detail, node.dtype))
        array, varies = np.asarray(inputs[node.detail]), self.varies[node.detail]
        wanted = (self.width,) * varies + node.shape
        if (array.shape, array.dtype) != (wanted, node.dtype):
            raise ValueError(
                f"input {node.detail} must be {node.dtype}{list(wanted)}, "
                f"not {array.dtype}{list(array.shape)}"
            )
        return _as_stored(array.transpose(*range(1, array.ndim), 0) if varies else array)


def _as_stored(array: np.ndarray) -> np.ndarray:
    stored = np.ascontiguousarray(array, in_memory(array.dtype))
    return -stored if array.dtype == bool else stored


def _compiled(text: str) -> Any:
    features, target = _features().flatten(), llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features, opt=1, jit=True)
    module = llvm.parse_assembly(text)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes = llvm.create_new_module_pass_manager()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    passes.run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
