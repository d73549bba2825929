"""The child process that runs LLVM passes; `optimizer.py` starts it as a script.

LLVM aborts on some input, and must not take the user's Python with it.
"""

import json
import sys

import llvmlite.binding as llvm


def optimize(text: str, passes: list[str], machine: llvm.TargetMachine) -> str:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    for name in passes:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
        builder = llvm.create_pass_builder(machine, options)
        if name == "default":
            manager = builder.getModulePassManager()
        else:
            manager = llvm.create_new_module_pass_manager()
            getattr(manager, f"add_{name}_pass")()
        manager.run(module, builder)
    return str(module)


def main() -> None:
    llvm.initialize_all_targets()
    machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(cpu="sm_80")
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"text": optimize(request["text"], request["passes"], machine)}
        except RuntimeError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
