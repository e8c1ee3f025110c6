//===- Check.h - Whether code does what its name says -----------*- C++ -*-===//
//
// A user's specialisation has the name of Eigen's template, and nothing else in
// the IR tells the two apart. So no name is believed: the function is run on
// random operands, and its target must get what the types say.
//
// The sandbox lets elements take part in exact arithmetic alone. For given
// sizes the target is therefore a polynomial in them, and two polynomials of
// degree d that differ agree at a random point with a chance of d in 2^31. That
// settles fixed sizes. Run-time sizes are tried on both sides of each case that
// Eigen has. Any other case in code that only forwards must be seen to go both
// ways too. What remains unproved is code that runs inside a loop, its own or
// Eigen's, and goes wrong at other sizes alone.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_CHECK_CHECK_H
#define CHAINFOLD_MATMUL_READ_EIGEN_CHECK_CHECK_H

#include "chainfold/Matmul/Read/Eigen/Check/Sandbox.h"
#include "chainfold/Matmul/Read/Eigen/Expression.h"

namespace chainfold::eigen {

/// Why \p F is not known to do \p Does and nothing else, or nothing.
std::string findDeviation(llvm::Function &F, const Assignment &Does,
                          Sandbox &Machine);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_CHECK_CHECK_H
