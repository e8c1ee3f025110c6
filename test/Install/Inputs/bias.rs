use std::hint::black_box;

#[inline(never)]
fn add_bias(out: &mut [u32], bias: &[u32], plane: usize) {
    for (i, element) in out.iter_mut().enumerate() {
        *element += bias[i / plane % bias.len()];
    }
}

fn main() {
    let mut out = [0; 100];
    add_bias(black_box(&mut out), black_box(&[1, 2, 3]), black_box(20));
    assert_eq!(out.iter().sum::<u32>(), 20 * (1 + 2 + 3 + 1 + 2));
}
