"""Compiling the steps of a kernel no further than LLVM's intermediate form.

Numba would optimise each function and make machine code of it, and do both again in every caller,
at every depth. It would also compile it anew for each constant that it is given. Here a step is
compiled once for each set of types, and only the kernel that it ends up in is optimised.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Inlined(_Unoptimised):
    """With the flag `forceinline`, Numba would compile `min` and the like a second time."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("alwaysinline")
        super().add_ir_module(module)


def declare(function: Callable[..., Any], *, inline: bool = False, allocates: bool = False) -> None:
    """Let kernels call a function, with positional arguments."""

    @cache
    def compiled(*kinds: Any) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.nrt = "numpy", allocates
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = (_Inlined if inline else _Unoptimised)(target.codegen(), function.__qualname__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, kinds: Any, _keywords: Any) -> Any:
            return compiled(*map(types.unliteral, kinds)).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
