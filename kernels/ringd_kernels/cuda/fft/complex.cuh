// Complex numbers in the precision that the macro REAL names, and the roots of unity.
#pragma once

using Real = REAL;
using Index = long long;

constexpr double PI = 3.14159265358979323846;

struct alignas(2 * sizeof(Real)) Complex {
    Real re, im;
};

__device__ inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
__device__ inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
__device__ inline Complex operator*(Real s, Complex a) { return {s * a.re, s * a.im}; }
__device__ inline Complex operator*(Complex a, Complex b) {
    return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}
__device__ inline Complex conjugate(Complex a) { return {a.re, -a.im}; }
__device__ inline Complex times_minus_i(Complex a) { return {a.im, -a.re}; }

// a + w·b
__device__ inline Complex multiply_add(Complex w, Complex b, Complex a) {
    return {fma(w.re, b.re, fma(-w.im, b.im, a.re)), fma(w.re, b.im, fma(w.im, b.re, a.im))};
}

// exp(−iπx)
__device__ inline Complex half_turns(Real x) {
    Complex w;
    if constexpr (sizeof(Real) == 4) sincospif(-x, (float*)&w.im, (float*)&w.re);
    else sincospi(-x, (double*)&w.im, (double*)&w.re);
    return w;
}

// Sums the Taylor series of cos πx or sin πx from its term in x^POWER on, divided by x^POWER. `square` is x².
template <int POWER>
__device__ inline Real series(Real square) {
    constexpr int LAST = sizeof(Real) == 4 ? 10 : 17;  // enough for x ≤ ¼
    constexpr Real COEFFICIENT = [] {
        double c = POWER % 4 < 2 ? 1 : -1;
        for (int i = 1; i <= POWER; i++) c *= PI / i;
        return c;
    }();
    if constexpr (POWER + 2 > LAST) return COEFFICIENT;
    else return fma(series<POWER + 2>(square), square, COEFFICIENT);
}

// exp(−iπx) for 0 ≤ x ≤ ¼, at a third of the cost of `half_turns`.
__device__ inline Complex small_half_turns(Real x) {
    const Real square = x * x;
    return {series<0>(square), -fma(x, Real(PI), x * square * series<3>(square))};
}

// exp(−iπk/N) for 0 ≤ k < N. In an unrolled loop this is a constant.
template <int N>
__device__ inline Complex half_turns(int k) {
    static_assert(32 % N == 0);
    constexpr double COSINES[17] = {  // of multiples of π/32
        1.00000000000000000000, 0.99518472667219688624, 0.98078528040323044913, 0.95694033573220886494,
        0.92387953251128675613, 0.88192126434835502971, 0.83146961230254523708, 0.77301045336273696081,
        0.70710678118654752440, 0.63439328416364549822, 0.55557023301960222474, 0.47139673682599764856,
        0.38268343236508977173, 0.29028467725446236764, 0.19509032201612826785, 0.09801714032956060199,
        0.0};
    const int step = k * (32 / N) % 16;
    const Complex w = {Real(COSINES[step]), Real(-COSINES[16 - step])};
    return 2 * k < N ? w : times_minus_i(w);
}

// w·exp(−iπk/N) for 0 ≤ k < N, in an unrolled loop. Quarter turns cost nothing.
template <int N>
__device__ inline Complex turned(Complex w, int k) {
    const int within_quarter = 2 * k % N / 2;
    if (within_quarter) w = w * half_turns<N>(within_quarter);
    return 2 * k < N ? w : times_minus_i(w);
}
