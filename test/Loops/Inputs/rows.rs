type Rows = Vec<Vec<f64>>;

#[inline(never)]
fn indexed(a: &Rows, b: &Rows, c: &mut Rows) {
    for i in 0..a.len() {
        for j in 0..b[0].len() {
            for k in 0..b.len() {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

#[inline(never)]
fn summed(a: &[Vec<f64>], b: &[Vec<f64>], c: &mut [Vec<f64>]) {
    let (n, m, p) = (a.len(), b.len(), b[0].len());
    for i in 0..n {
        for j in 0..p {
            let mut sum = 0.0;
            for k in 0..m {
                sum += a[i][k] * b[k][j];
            }
            c[i][j] = sum;
        }
    }
}

#[inline(never)]
fn flat(n: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

fn filled(n: usize, scale: f64) -> Rows {
    (0..n).map(|i| (0..n).map(|j| scale / (i * n + j + 3) as f64).collect()).collect()
}

fn main() {
    let n = std::hint::black_box(21);
    let (mut a, b, mut c) = (filled(n, 1.0), filled(n, 3.0), filled(n, 7.0));
    indexed(&a, &b, &mut c);
    println!("{c:?}");
    summed(&a, &b, &mut c);
    let mut all = c.concat();
    flat(n, &a.concat(), &b.concat(), &mut all);
    println!("{all:?}");
    a[11].pop();
    let run = std::panic::AssertUnwindSafe(|| indexed(&a, &b, &mut c));
    println!("{}", std::panic::catch_unwind(run).is_err());
    println!("{c:?}");
}
