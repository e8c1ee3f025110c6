//===- SiteTree.h - Where an operation may run ------------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_SITETREE_H
#define CHAINFOLD_ALGEBRA_SITETREE_H

#include <vector>

namespace chainfold {

using SiteId = unsigned;

/// The places where code can go, as a dominator tree, with how often each runs.
class SiteTree {
public:
  static constexpr SiteId Root = 0;

  SiteTree() : Sites{{Root, Root, 0, 1}} {}
  SiteId add(SiteId Parent, double Weight);

  double weight(SiteId Site) const { return Sites[Site].Weight; }
  /// The dominated one of two sites on one path from the root.
  SiteId later(SiteId A, SiteId B) const {
    return Sites[A].Depth < Sites[B].Depth ? B : A;
  }
  SiteId commonDominator(SiteId A, SiteId B) const;
  /// The latest of the least frequent sites from \p Earliest to \p Latest.
  SiteId cheapest(SiteId Earliest, SiteId Latest) const;

  /// The same sites, each running once.
  SiteTree unweighted() const;

private:
  struct Site {
    SiteId Parent;
    SiteId Cheaper; ///< The nearest dominator that runs less often, or itself.
    unsigned Depth;
    double Weight;
  };
  std::vector<Site> Sites;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_SITETREE_H
