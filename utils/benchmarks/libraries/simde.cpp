// SIMDe's portable versions of lane moves and integer arithmetic.
#define SIMDE_NO_NATIVE
#include "task.h"
#include <simde/x86/avx2.h>

static simde__m256i words[512];

template <class Step> void reportFold(const char *name, Step step) {
  report(name, [&] {
    simde__m256i state = words[0];
    for (const simde__m256i &next : words)
      state = step(state, next);
    double sum = 0;
    for (int lane = 0; lane < 4; lane++)
      sum = 3 * sum + (state[lane] >> 20) + (state[lane] & 0xfffff);
    return sum;
  });
}

int main() {
  for (unsigned i = 0; i < 4 * 512; i++)
    words[i / 4][i % 4] =
        int64_t(sample(i) * 0x1p62) + int64_t(sample(i + 9) * 0x1p38);
  using V = const simde__m256i &;
  reportFold("simde_unpack", [](V a, V b) {
    simde__m256i low = simde_mm256_unpacklo_epi16(a, b),
                 high = simde_mm256_unpackhi_epi32(b, a);
    return simde_mm256_add_epi32(simde_mm256_permute4x64_epi64(low, 0x4e),
                                 simde_mm256_shuffle_epi32(high, 0x1b));
  });
  reportFold("simde_bytes", [](V a, V b) {
    return simde_mm256_xor_si256(
        simde_mm256_shuffle_epi8(b, a),
        simde_mm256_alignr_epi8(simde_mm256_avg_epu8(a, b), a, 5));
  });
  reportFold("simde_multiply", [](V a, V b) {
    simde__m256i pairs =
        simde_mm256_hadd_epi32(simde_mm256_mulhrs_epi16(a, b), b);
    return simde_mm256_sub_epi16(
        simde_mm256_packs_epi32(pairs, a),
        simde_mm256_max_epu8(simde_mm256_sad_epu8(a, b), b));
  });
}
