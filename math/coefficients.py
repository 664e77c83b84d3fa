"""Fits the library's polynomials. It needs mpmath.

    python3 math/coefficients.py > math/src/coefficients.rs

Each fit is a weighted minimax, by Lawson's algorithm: least squares, again and again, with more weight where the
error is large.
"""

import struct
import textwrap

from mpmath import asin, atan, atanh, cos, erf, erfc, exp, expm1, fdot, floor, log, log1p, loggamma, lu_solve, matrix
from mpmath import mp, mpf, pi, polyval, sin, sqrt

mp.dps = 80
POINTS, ROUNDS = 100, 8


def fit(function, weight, low, high, count):
    """Returns the coefficients, the constant one first, and the largest weighted error."""
    xs = [(mpf(low) + high) / 2 + (mpf(high) - low) / 2 * cos(pi * (k + 0.5) / POINTS) for k in range(POINTS)]
    ys, weights, shares = [function(x) for x in xs], [abs(weight(x)) for x in xs], [1] * POINTS
    powers = [[x**k for x in xs] for k in range(2 * count)]
    for _ in range(ROUNDS):
        squares = [share * w * w for share, w in zip(shares, weights)]
        moments = [fdot(squares, row) for row in powers]
        sums = [fdot([s * y for s, y in zip(squares, ys)], row) for row in powers[:count]]
        found = list(lu_solve(matrix([moments[k : k + count] for k in range(count)]), sums))
        errors = [w * abs(polyval(found[::-1], x) - y) for x, y, w in zip(xs, ys, weights)]
        shares = [share * error / max(errors) for share, error in zip(shares, errors)]
    return found, max(errors)


def shortest(number):
    """The shortest text that gives the nearest f32."""
    single = lambda it: struct.unpack("f", struct.pack("f", it))[0]
    shortened = [float(f"{single(number):.{digits}e}") for digits in range(9)]
    return repr([it for it in shortened if single(it) == single(number)][0])


def wrapped(texts, indent):
    return textwrap.fill(", ".join(texts), 120, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def polynomial(name, meaning, function, weight, ranges, counts):
    """`ranges` and `counts` have an entry for f32 and one for f64. So has `function`, if it is a list."""
    functions = function if isinstance(function, list) else [function] * 2
    cases = zip(functions, ranges, counts)
    fits = [fit(f, weight or (lambda x: 1 / f(x)), *ends, count) if count else ([], 0) for f, ends, count in cases]
    errors = " and ".join(f"2^{float(log(error, 2)):.1f}" for _, error in fits if error)
    print(f"\n/// {meaning}\n/// The fit adds an error of {errors}.\n#[rustfmt::skip]")
    print(f"pub(crate) const {name}: Polynomial = Polynomial {{")
    for field, text, (found, _) in zip(["single", "double"], [shortest, lambda it: repr(float(it))], fits):
        print(f"    {field}: &[\n{wrapped(map(text, found), 8 * ' ')}\n    ]," if found else f"    {field}: &[],")
    print("};")


def of_square(function):
    return lambda z: function(sqrt(z))


def scaled_erfc(centre):
    def function(t):
        x = centre * (1 + t) / (1 - t)
        return erfc(x) * exp(x * x) * (x + centre)

    return function


def stirling(x):
    return x * (loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2)


print("//! Written by `math/coefficients.py`.")
print("#![allow(clippy::approx_constant, reason = \"a fitted coefficient may be close to a known constant\")]")
print("\nuse crate::expr::Polynomial;")
polynomial("EXP", "`(exp(r) - 1 - r) / r^2`.", lambda r: (expm1(r) - r) / r**2, lambda r: r,
           [(-0.347, 0.347)] * 2, [5, 11])
polynomial("LN", "`(ln(1 + f) - f) / f^2`, for `f32` only.", lambda f: (log1p(f) - f) / f**2,
           lambda f: f * f / log1p(f), [(-0.293, 0.4143)] * 2, [9, 0])
polynomial("ATANH", "`2 (atanh(s) - s - s^3 / 3) / s^5`, in `s^2`.",
           of_square(lambda s: 2 * (atanh(s) - s - s**3 / 3) / s**5), lambda z: z * z / 2, [(0, 0.02945)] * 2, [3, 7])
polynomial("SIN", "`(sin(r) - r) / r^3`, in `r^2`.", of_square(lambda r: (sin(r) - r) / r**3), lambda z: z,
           [(0, 0.625)] * 2, [3, 6])
polynomial("COS", "`(cos(r) - 1) / r^2`, in `r^2`.", of_square(lambda r: (cos(r) - 1) / r**2), lambda z: z,
           [(0, 0.625)] * 2, [4, 7])
polynomial("ATAN", "`(atan(t) - t) / t^3`, in `t^2`.", of_square(lambda t: (atan(t) - t) / t**3), lambda z: z,
           [(0, 0.1716)] * 2, [5, 11])
polynomial("ASIN", "`(asin(s) - s) / s^3`, in `s^2`.", of_square(lambda s: (asin(s) - s) / s**3), lambda z: z,
           [(0, 0.25)] * 2, [5, 12])
polynomial("INVERSE_CBRT", "`m^(-1/3)` from 1 to 2.", lambda m: m ** (mpf(-1) / 3), None, [(1, 2)] * 2, [3, 3])
polynomial("ERF", "`ln(erfc(x)) / x`.", lambda x: log(erfc(x)) / x, lambda x: x * erfc(x) / erf(x),
           [(0, 4), (0, 6)], [8, 21])
polynomial("ERFC", "`erfc(x) exp(x^2) (x + c)`, in `(x - c) / (x + c)`, where `c` is 2 or 4.",
           [scaled_erfc(2), scaled_erfc(4)], None, [(-1, 0.675), (-1, 0.75)], [10, 22])
polynomial("LN_GAMMA", "`ln(gamma(2 + f)) / f`.", lambda f: loggamma(2 + f) / f, None, [(-0.5, 0.5)] * 2, [8, 18])
polynomial("STIRLING", "`x` times what Stirling's formula misses of `ln(gamma(x))`, in `1 / x^2`.",
           of_square(lambda u: stirling(1 / u)), sqrt, [(0, 1 / 64)] * 2, [2, 6])

mp.dps = 500
words = [int(floor(2 / pi * mpf(2) ** (64 * k))) % 2**64 for k in range(1, 21)]
print("\n/// The bits of `2 / pi` after the point.\n#[rustfmt::skip]")
texts = wrapped([f"{word:#018x}" for word in words], 4 * " ")
print(f"pub(crate) const TWO_OVER_PI: [u64; {len(words)}] = [\n{texts}\n];")
print("\n/// The bits of `pi / 4` after the point.")
print(f"pub(crate) const PI_OVER_FOUR: u64 = {int(floor(pi / 4 * 2**64)):#x};")
