//===- Pipeline.h - Where a pass runs ---------------------------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_PIPELINE_H
#define CHAINFOLD_SUPPORT_PIPELINE_H

namespace chainfold {

/// The extension points of LLVM's default pipelines, in the order they fire.
enum class Stage {
  Explicit, ///< Named in -passes, outside any default pipeline.
  EarlySimplification,
  Peephole,
  ScalarOptimizerLate,
  OptimizerEarly,
  VectorizerStart,
  OptimizerLast,
  LinkTimeEarly, ///< The start of a full-LTO link.
  LinkTimeLast,
};

/// What one instance of a pass knows about the pipeline around it.
struct PipelineSlot {
  Stage At = Stage::Explicit;
  bool SizeLevel = false; ///< The pipeline is -Os or -Oz.
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_PIPELINE_H
