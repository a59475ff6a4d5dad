//! A short cut for the commonest numbers, such as `-12.345`. They are most of the time that a fit of a file takes.

const POWERS_OF_TEN: [i64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The value and the count of the leading digits among eight bytes, found without a branch.
#[inline(always)]
fn leading_digits(bytes: &[u8; 8]) -> (u64, usize) {
    let lanes = u64::from_le_bytes(*bytes) ^ 0x3030_3030_3030_3030;
    let above_nine = (lanes.wrapping_add(0x7676_7676_7676_7676) | lanes) & 0x8080_8080_8080_8080;
    let count = above_nine.trailing_zeros() / 8;
    let digits = lanes.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours & 0xffff) * 10_000 + (fours >> 32), count as usize)
}

/// The number at the start of `text` and its length, taking at most seven digits before the point and eight after.
///
/// The caller must check that the cell ends there. Both sides of the division are exact, so it rounds correctly.
#[inline(always)]
pub(super) fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let text: &[u8; 17] = text.first_chunk()?;
    let sign = usize::from(text[0] == b'-');
    let text: &[u8; 16] = text[sign..].first_chunk()?;
    let (mut digits, mut used) = (0, 0);
    while used < 7 && text[used].is_ascii_digit() {
        (digits, used) = (10 * digits + i64::from(text[used] - b'0'), used + 1);
    }
    let size = match (used, text[used]) {
        (0, _) => return None,
        (_, b'.') => {
            let (fraction, places) = leading_digits(text[used + 1..].first_chunk()?);
            used += 1 + places;
            (digits * POWERS_OF_TEN[places] + fraction as i64) as f64 / POWERS_OF_TEN[places] as f64
        }
        _ => digits as f64,
    };
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), sign + used))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_the_standard_library_reads() {
        let mut taken = 0;
        for seed in 1..200_000_u64 {
            let digits = format!("{:020}", seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let (whole, places) = (seed as usize % 10, seed as usize / 10 % 10);
            let (sign, point) = (["", "-", "+"][seed as usize % 3], if seed.is_multiple_of(7) { "" } else { "." });
            let cell = format!("{sign}{}{point}{}", &digits[1..1 + whole], &digits[10..10 + places]);
            let mut line = cell.clone().into_bytes();
            line.extend([[b',', b'/', b':', b'\n', 0xb5, 0xff][seed as usize / 100 % 6]; 18]);
            if let Some((number, _)) = short_decimal(&line).filter(|found| found.1 == cell.len()) {
                assert_eq!(number.to_bits(), cell.parse::<f64>().unwrap().to_bits(), "{cell}");
                taken += 1;
            }
        }
        assert!(taken > 50_000, "{taken}");
    }
}
