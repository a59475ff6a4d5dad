//! Tail areas and quantiles against 40-digit quadrature of the densities (mpmath).

use leastsq::stats::distribution::{f_tail, t_critical};

#[test]
fn f_tails_hold_from_one_to_a_billion_degrees_of_freedom() {
    let cases = [
        ([0.01, 1.0, 1.0], 0.9365489651388929),
        ([100000000.0, 1.0, 1.0], 6.366197702455154e-05),
        ([3.5, 2.0, 7.0], 0.08838834764831845),
        ([4.0, 1.0, 1000.0], 0.04577034649325164),
        ([200.0, 5.0, 330.0], 1.387718233709669e-97),
        ([0.9, 40.0, 100000.0], 0.6509001724405914),
        ([3.84, 1.0, 10000000.0], 0.050043548984821766),
        ([1.0, 1.0, 1000000000.0], 0.3173105081048848),
        ([3.1, 1.0, 1000000000.0], 0.07829229445203448),
        ([64.0, 1.0, 1000000000.0], 1.2441934284454764e-15),
        ([1.2, 500.0, 1000000000.0], 0.0013774757491530842),
        ([1.01, 20000.0, 30000.0], 0.2200997636467538),
    ];
    for ([f, numerator, denominator], wanted) in cases {
        let found = f_tail(f, numerator, denominator);
        assert!((found / wanted - 1.0).abs() < 1e-10, "{f} {numerator} {denominator}: {found:e}");
    }
}

#[test]
fn t_quantiles_hold_from_one_to_a_billion_degrees_of_freedom() {
    let cases = [
        (0.95, 1.0, 12.706204736174694),
        (0.999, 2.0, 31.599054576443606),
        (0.5, 30.0, 0.6827556933212926),
        (0.95, 10000000.0, 1.959964221767205),
        (0.99, 1000000000.0, 2.575829308465448),
    ];
    for (level, df, wanted) in cases {
        assert!((t_critical(level, df) / wanted - 1.0).abs() < 1e-12, "{level} {df}");
    }
}
