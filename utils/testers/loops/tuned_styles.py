"""Products in the forms that real programs give them, each with a near miss.

A form has places, written <right|wrong|...>, at one of which a near miss goes wrong. A place
written {one|other} is a free choice. A near miss may still be read, as what it is.
"""

from __future__ import annotations

import re
from random import Random

from loops.case import Batch, Case, make_batch

A, B, OUT = "a[i * k + l]", "b[l * n + j]", "out[i * n + j]"
ROWS, COLUMNS, DEPTH = (f"for (int {c} = 0; {c} ~ {s}; {c}++)" for c, s in zip("ijl", "mnk"))
DOT = f"T s = 0; {DEPTH} s += {A} * {B};"

FORMS = {
    "merged": f"""for (int h = 0; h ~ 2; h++) for (int t = 0; t ~ m / 2; t++) {COLUMNS} {{{{
        int i = h * <(m / 2)|(m / 2 + 1)|(m / 3)> + t; {DOT} {OUT} {{=|+=}} s; }}}}""",
    "batched": f"""for (int h = 0; h ~ 3; h++) for (int i = 0; i ~ m / 3; i++) {COLUMNS} {{{{
        T s = 0; {DEPTH} s += a[(h * (m / 3) + i) * k + l] * b[l * n + j + h];
        out[(<h|0> * (m / 3) + i) * n + j] = s; }}}}""",
    "strided": f"""for (int i = 0; i ~ m; i += {{2|3}}) {COLUMNS} {{{{ T s = 0;
        for (int l = {{0|1}}; l ~ k; l += {{1|2}}) s += {A} * {B};
        out[<i|i / 4> * n + j] = s; }}}}""",
    "mirrored": f"""for (int i = 0; i ~ n; i++) for (int j = <i|0|i + 1>; j ~ n; j++) {{{{
        {OUT} = 0; {DEPTH} {OUT} += b[l * n + i] * {B};
        {OUT} *= alpha; out[j * n + <i|0>] <=|+=> {OUT}; }}}}""",
    "symmetric": f"""{ROWS} {COLUMNS} {{{{ T s = 0; for (int l = 0; l ~ i; l++) {{{{
        out[l * n + j] += alpha * b[i * n + j] * a[i * m + l];
        s += <b|out>[l * n + j] * a[i * m + l]; }}}}
        {OUT} = beta * {OUT} + b[i * n + j] * a[i * m + i] + s; }}}}""",
    "in_place": f"""{ROWS} {COLUMNS} {{{{ for (int l = <i + 1|i|0>; l ~ m; l++)
        {OUT} += a[l * m + i] * out[l * n + j]; {OUT} *= alpha; }}}}""",
    "tested_triangle": f"""{ROWS} {COLUMNS} if (j <~=|==|!=> i) {{{{ {DOT} {OUT} = s; }}}}""",
    "two_products": f"""{ROWS} {{{{ out[i] = 0; {COLUMNS} {{{{
        c[j] += b[i] * a[i * n + j]; out[i] += a[i * n + j] * <b|c|out>[j]; }}}} }}}}""",
    "row_buffer": f"""{ROWS} {{{{ {COLUMNS} {{{{ c[j] <=|+=> 0;
        for (int l = 0; l ~ n; l++) c[j] += out[i * n + l] * {B}; }}}}
        {COLUMNS} {OUT} = c[<j|j + 1|0>]; }}}}""",
    "layer": f"""{ROWS} {COLUMNS} {{{{ T s = flag ? <c|out>[j] : 0; {DEPTH} s += {A} * {B};
        {OUT} = {{s ^ 0 ? s : 0|s * s|alpha * s + (i == j)|s ~ beta ? beta : s}}; }}}}""",
    "skipping": f"""{ROWS} {DEPTH} {{{{ T x = {A}; if (x <==|^|!=> 0) continue;
        {COLUMNS} {OUT} += x * {B}; }}}}""",
    "unrolled": f"""{ROWS} {COLUMNS} {{{{ T s = 0, t = 0; int l = 0;
        for (; l + 3 ~ k; l += 4) {{{{ s += {A} * {B};
          {{s|t}} += a[i * k + l + 1] * b[(l + 1) * n + j];
          s += a[i * k + l + <2|1>] * b[(l + 2) * n + j];
          {{s|t}} <+=|-=> a[i * k + l + 3] * b[(l + 3) * n + j]; }}}}
        for (<;|l++;> l ~ k; l++) s += {A} * {B};
        {OUT} = s + t; }}}}""",
    "counted_down": f"""{ROWS} {COLUMNS} {{{{ T s = 0, *u = a + i * k, *v = b + j;
        for (unsigned left = k / 2u; left; left--) {{{{
          s += *u++ * *v; v += n; s += *u++ * *v; v += <n|1>; }}}}
        for (unsigned left = k & <1|3>; left; left--, v += n) s += *u++ * *v;
        {OUT} = s; }}}}""",
    "written_out": f"""{ROWS} {COLUMNS} {OUT} = a[i * 5] * b[j] + a[i * 5 + 1] * b[n + j] +
        a[i * 5 + 2] * b[2 * n + j] <+|-> a[i * 5 + 3] * b[3 * n + j] +
        a[i * 5 + 4] * b[<4|5> * n + j];""",
    "two_columns": f"""{ROWS} {{{{ int j = 0; for (; j + 1 ~ n; j += 2) {{{{ T s = 0, t = 0;
        {DEPTH} {{{{ s += {A} * {B}; t += {A} * b[l * n + j + <1|2>]; }}}}
        {OUT} = s; out[i * n + j + <1|0>] = t; }}}}
        for (; j ~ n; j++) {{{{ {DOT} {OUT} = s; }}}} }}}}""",
    "register_tile": f"""for (int i = 0; i + 3 ~ m; i += <4|3>) {COLUMNS} {{{{ T s[4] = {{{{0}}}};
        {DEPTH} for (int u = 0; u ~ 4; u++) s[u] += a[(i + u) * k + l] * {B};
        for (int u = 0; u ~ 4; u++) out[(i + u) * n + j] {{=|+=}} s[<u|3 - u>]; }}}}""",
    "blocked": f"""const int side = {{4|5|pad + 3}};
        for (int ii = 0; ii ~ m; ii += side) for (int ll = 0; ll ~ k; ll += <side|2>)
        for (int jj = 0; jj ~ n; jj += side)
        for (int i = ii; {{i ~ ii + side && i ~ m|i ~ least(ii + side, m)}}; i++)
        for (int l = ll; l ~ least(k, ll + side); l++)
        for (int j = jj; j ~ (jj + side ~ n ? jj + <side|2> : n); j++) {OUT} += {A} * {B};""",
    "flat": f"""for (int e = <0|1>; e ~ m * n; e++) {{{{ int i = e / n, j = e % <n|(n + 1)>;
        {DOT} out[{{e|i * n + j}}] = s; }}}}""",
    "checked": f"""{ROWS} {COLUMNS} {{{{ T s = 0; {DEPTH} {{{{
        if (i * k + l ^= <m * k|m * k - 1|40>) throw (long)l; s += {A} * {B}; }}}}
        {OUT} = s; }}}}""",
    "three_factors": f"""{ROWS} {COLUMNS} {DEPTH} for (int h = 0; h ~ p; h++)
        {OUT} += {A} * <c|out>[l * p + h] * b[h * n + j];""",
    "complex": f"""{ROWS} for (int j = 0; j ~ n / 2; j++) {{{{ T re = 0, im = 0;
        for (int l = 0; l ~ k / 2; l++) {{{{ T *u = a + i * k + 2 * l, *v = b + l * n + 2 * j;
          re += u[0] * v[0] <-|+> u[1] * v[1]; im += u[0] * v[1] + u[1] * v[<0|1>]; }}}}
        out[i * n + 2 * j] = re; out[i * n + 2 * j + 1] = {{im|-im}}; }}}}""",
    "rows": f"""T *u[24], *v[24];
        {ROWS} u[i] = a + (m - 1 - i) * k, v[i] = out + <i|i / 2> * n;
        {ROWS} {COLUMNS} {{{{ v[i][j] = 0; {DEPTH} v[i][j] += u[i][l] * {B}; }}}}""",
    "row_lengths": f"""struct Row {{{{ T *first, *end; int size; }}}} u[24];
        {ROWS} u[i] = Row{{{{a + i * k, a + i * k + k - <0|(i == 3 && k)>, k - <0|(i == 2)>}}}};
        {ROWS} {COLUMNS} {{{{ T s = 0; int l = 0;
        {{for (T *e = u[i].first; e != u[i].end; e++) s += *e * b[l++ * n + j];|
          for (; l ~ u[i].size; l++) s += u[i].first[l] * {B};|
          for (; l ~ k; l++) s += (l ~ u[i].size ? u[i].first[l] : throw (long)i) * {B};}}
        {OUT} = s; }}}}""",
    "sizes_after_skip": f"""{ROWS} {DEPTH} if (<a|out>[i * k + l] != 0)
        for (int j = 0; j ~ x-^n; j++) x-^out[i * x-^n + j] += {A} * x-^b[l * n + j];""",
    "effects": f"""T last = 0; {ROWS} {COLUMNS} {{{{ T s = <0|last|c[0]>; {DEPTH} s += {A} * {B};
        <out|a>[i * n + <j|0>] <=|+=> {{tally(s, c)|last = s - last|s, c[i] = s ^ c[i] ? s : c[i]}};
        }}}} c[1] += last;""",
    "effects_in_memory": f"""{ROWS} {COLUMNS} {{{{ {{{OUT} = 0;|}} {DEPTH} {OUT} += {A} * {B};
        {OUT} = tally(out[i * n + <j|0|j + 1>], <c|a|out>); }}}}""",
    "columns": f"""{COLUMNS} {{{{ T v[24], w[24]; {DEPTH} v[l] = <b|out>[l * n + j];
        {ROWS} {{{{ w[i] = 0; {DEPTH} w[i] += {A} * v[l]; }}}} {ROWS} {OUT} = w[<i|0>]; }}}}""",
    "bytes": f"""auto *u = ({{signed char|short}} *)a; auto *v = (unsigned char *)b;
        {ROWS} {COLUMNS} {{{{ <unsigned|unsigned short> s = 0;
        {DEPTH} s += u[i * k + l] * v[l * n + j]; {OUT} = s % 256; }}}}""",
    # Threads would race on a result that overlaps an operand.
    "shared_out": f"""const int threads = out - c == c - a ? 3 : 1;
        #pragma omp parallel for num_threads(threads) {{collapse(2)|schedule(dynamic, 3)|}}
        {ROWS} {COLUMNS} {{{{ {DOT} {OUT} = <s|s + out[i * n + j]>; }}}}""",
    "narrow_counters": f"""for (unsigned char i = 0; i ~ m; i++) for (short j = n - 1; j ^= 0; j--)
        {{{{ {DOT} out[(<unsigned short|unsigned char>)(i * n + j)] = s; }}}}""",
}


def spell(rng: Random, form: str, is_near_miss: bool) -> str:
    """In a form, ~ and ^ stand for the signs of comparison, and braces are doubled."""
    places = list(re.finditer(r"<([^<>]*)>", form))
    wrong = rng.choice(places).start() if is_near_miss else -1

    def fill(place: re.Match[str]) -> str:
        right, *others = place[1].split("|")
        return str(rng.choice(others) if place.start() == wrong else right)

    text = re.sub(r"<([^<>]*)>", fill, form).replace("{{", "@(").replace("}}", "@)")
    text = re.sub(r"\{([^{}]*)\}", lambda choice: str(rng.choice(choice[1].split("|"))), text)
    return text.replace("@(", "{").replace("@)", "}").replace("~", "<").replace("^", ">")


def generate(rng: Random, count: int) -> Batch:
    element = rng.choice(["float", "double", "double", "unsigned"])
    names = rng.sample(sorted(FORMS) * (count // len(FORMS) + 1), count)
    cases = []
    for name in names:
        is_near_miss = rng.random() < 0.35
        text = spell(rng, FORMS[name], is_near_miss)
        cases.append(Case(f"// {name}\n{text}", int(not is_near_miss), is_near_miss))
    batch = make_batch(rng, cases, element, is_strict=rng.random() < 0.4)
    batch.head += "__attribute__((noinline)) T tally(T s, T *all) { return all[2] = s - all[2]; }\n"
    return batch
