"""The ONNX models, in ONNX Runtime with all of its optimisations."""

from functools import partial

import onnxruntime
from recipes import CORES, Run, Work, model_inputs


def prepare(work: Work) -> Run:
    path = work["folder"] / f"{work['name']}.onnx"
    if not path.exists():
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return partial(session.run, None, model_inputs(work, [x.name for x in session.get_inputs()]))
