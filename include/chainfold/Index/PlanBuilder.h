//===- PlanBuilder.h - Steps that compute an index polynomial ---*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_PLANBUILDER_H
#define CHAINFOLD_INDEX_PLANBUILDER_H

#include "chainfold/Index/IndexPlan.h"
#include <map>

namespace chainfold {

/// Spells polynomials as steps over the values that a context has read. A step
/// is named by its position in the plan.
class PlanBuilder {
public:
  explicit PlanBuilder(IndexContext &Context)
      : Context(Context), Reader(Context.Reader), Algebra(Reader.algebra()) {}

  /// The plan whose result \p Write returns, unless it failed. With \p Reuses,
  /// existing values also serve as parts of sums.
  std::optional<IndexPlan> build(bool Reuses,
                                 llvm::function_ref<unsigned()> Write);

  /// A step that is congruent to \p Form modulo 2^Width.
  unsigned write(const Polynomial &Form, unsigned Width);
  unsigned addExisting(llvm::Value *V, Polynomial Form = 0);
  unsigned addConstant(Integer Number, unsigned Width);
  unsigned addStep(unsigned Opcode, llvm::ArrayRef<unsigned> Operands,
                   Polynomial Form, unsigned Width);
  IndexStep &step(unsigned Position) { return Steps[Position]; }
  /// Gives the plan up, and returns a step to go on with.
  unsigned fail(unsigned Width) {
    HasFailed = true;
    return addConstant(0, Width);
  }

private:
  /// A value that a plan may use, as seen at some width no greater than its
  /// own.
  struct Available {
    llvm::Value *Source;
    Polynomial Short, Normal;
  };
  /// A step that is added to a sum, or subtracted.
  struct Summand {
    unsigned Step;
    bool IsNegative;
  };

  bool canUse(llvm::Value *V) const;
  llvm::ArrayRef<Available> availableAt(unsigned Width);
  std::optional<unsigned> findExisting(const Polynomial &P, unsigned Width);
  unsigned weigh(const Polynomial &P, unsigned Width);
  bool reuseProduct(const Polynomial &P, unsigned Width,
                    llvm::SmallVectorImpl<Summand> &Sum);

  void writeSummands(const Polynomial &P, unsigned Width,
                     llvm::SmallVectorImpl<Summand> &Sum);
  Summand writeMultiple(unsigned Step, Polynomial Factor);
  unsigned writeTerm(const Term &T, unsigned Width);
  unsigned writeAtom(AtomId Id, unsigned Width);
  unsigned writeDivision(AtomId Id, unsigned Width);
  unsigned addArithmetic(unsigned Opcode, unsigned Left, unsigned Right);
  unsigned addCast(unsigned Step, Polynomial Form, unsigned Width, bool Signed);

  IndexContext &Context;
  IndexReader &Reader;
  IndexAlgebra &Algebra;
  std::map<unsigned, llvm::SmallVector<Available, 0>> AvailableAt;
  llvm::SmallVector<IndexStep, 4> Steps;
  unsigned Nesting = 0;
  bool ReusesParts = false, HasFailed = false;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_PLANBUILDER_H
