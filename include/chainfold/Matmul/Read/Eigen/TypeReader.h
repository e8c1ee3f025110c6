//===- TypeReader.h - Expression types as trees -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_TYPEREADER_H
#define CHAINFOLD_MATMUL_READ_EIGEN_TYPEREADER_H

#include "chainfold/Matmul/Read/Eigen/Expression.h"

namespace chainfold::eigen {

/// Reads the types in the signature of one function. Where it returns nothing,
/// Obstacle says why.
class TypeReader {
public:
  TypeReader(llvm::Function &Assigns, Members &Library, Survey &Below)
      : M(*Assigns.getParent()), Assigns(Assigns), Library(Library),
        Below(Below) {}

  /// Falls back on Eigen's own evaluation.
  std::optional<Node> readOperand(const TypeName &Type);
  std::optional<Node> readStored(const TypeName &Type);
  std::optional<Node> read(const TypeName &Type);
  /// The main diagonal of an expression, with no getter that leads to it.
  std::optional<Node> readDiagonal(const TypeName &Type);
  std::optional<Node> multiply(std::optional<Node> Left,
                               std::optional<Node> Right);

  std::string Obstacle;

private:
  std::optional<ElementType> elementOf(const TypeName &Type) const;
  std::optional<Shape> shapeInMemory(const TypeName &Type);
  std::optional<Node> readPart(const TypeName &Whole, unsigned Position,
                               llvm::StringRef Getter);
  std::optional<Node> readNullary(const TypeName &Type);
  std::optional<Node> readBinary(const TypeName &Type);
  std::optional<Node> readUnary(const TypeName &Type);
  std::optional<Node> readEvaluated(const TypeName &Type);
  /// Sets the getters of the sizes that are not fixed, if it finds them all.
  bool findSizes(Node &Part, const TypeName &Type);
  llvm::Function *findGetter(const TypeName &Type, llvm::StringRef Name,
                             bool IsPointer);
  std::nullopt_t unknown(const TypeName &Type);

  const llvm::Module &M;
  llvm::Function &Assigns;
  Members &Library;
  Survey &Below;
  unsigned Parts = 0;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_TYPEREADER_H
