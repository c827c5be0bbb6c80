"""Compiles small functions for inlining only, which halves the time that kernels take to compile.

numba optimizes every jitted function, wraps it for Python and emits its machine code, and then does so again in each
caller that inlines it. A leaf kernel is only translated to LLVM IR; the kernel that finally contains it does the rest.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """LLVM IR that is linked into other libraries, and never run on its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register_inline_function(handle: Callable[..., Any], function: Callable[..., Any]) -> None:
    """Make a call to `handle` in compiled code inline `function`, which is compiled once for each list of types."""

    @cache
    def compile_for(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
        flags.nrt, flags.error_model = False, "numpy"
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _LinkOnlyLibrary(contexts[1].codegen(), function.__qualname__)
        return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, library)

    class Template(AbstractTemplate):
        key = handle

        def generic(self, argument_types: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else compile_for(tuple(map(types.unliteral, argument_types))).signature

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compile_for(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(handle, types.Function(Template))
    lower_builtin(handle, types.VarArg(types.Any))(emit_call)
