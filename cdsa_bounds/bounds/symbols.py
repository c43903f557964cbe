"""The notation. A symbol's name is what users type and what JSON holds; `latex` sets it as the paper does."""

from collections.abc import Mapping

import sympy as sp
from sympy.printing.latex import LatexPrinter

TEX: dict[sp.Symbol, str] = {}


def symbol(name: str, tex: str, positive: bool = False) -> sp.Symbol:
    """A non-negative, or else positive, real that is typeset as `tex`."""
    new = sp.Symbol(name, positive=True) if positive else sp.Symbol(name, nonnegative=True)
    TEX[new] = tex
    return new


class Typesetter(LatexPrinter):
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        """What is subtracted comes last: 1 − αμ."""
        return sorted(super()._as_ordered_terms(expr, order), key=lambda term: term.could_extract_minus_sign())


def latex(expr: sp.Basic, names: Mapping[sp.Symbol, str] = TEX) -> str:
    return Typesetter({"symbol_names": names, "mul_symbol": r"\,"}).doprint(expr)


# The network and the step policy.
n = symbol("n", "n", positive=True)
rho = symbol("rho_w", r"\rho_w")
beta = symbol("beta", r"\beta", positive=True)

# Assumption 2.2.1: the curvature of f_i in x, its sensitivity to θ, and the curvature of h_i.
mu = symbol("mu", r"\mu", positive=True)
L = symbol("L", "L", positive=True)
L_theta = symbol("L_theta", r"L_\theta")
nu = symbol("nu", r"\nu", positive=True)
C = symbol("C", "C", positive=True)

# Assumption 2.2.2: the variance of a sampled gradient is at most σ² + M‖gradient‖².
sigma2_x = symbol("sigma2_x", r"\sigma_x^2")
sigma2_theta = symbol("sigma2_theta", r"\sigma_\theta^2")
M_x = symbol("M_x", "M_x")
M_theta = symbol("M_theta", r"M_\theta")

# Lemma 4.2.1: the initial errors and the heterogeneity, summed over the agents.
A1 = symbol("A1", "A_1")
A2 = symbol("A2", "A_2")
B1 = symbol("B1", "B_1")
B2 = symbol("B2", "B_2")

INPUTS = (n, rho, beta, mu, L, L_theta, nu, C, sigma2_x, sigma2_theta, M_x, M_theta, A1, A2, B1, B2)

# One agent's terms of A2 and B2, which (27) uses.
A2_i = symbol("A2_i", "A_{2,i}")
B2_i = symbol("B2_i", "B_{2,i}")

# The iteration and its step sizes.
k = symbol("k", "k")
alpha = symbol("alpha", r"\alpha_k")
gamma = symbol("gamma", r"\gamma_k")

# The errors (19)-(20) at iteration k. The mean-squared errors per agent are mse = U1 + V1/n and T2 = U2 + V2/n.
mse = symbol("mse", r"\mathrm{MSE}")
U1 = symbol("U1", "U_1")
V1 = symbol("V1", "V_1")
U2 = symbol("U2", "U_2")
V2 = symbol("V2", "V_2")
T2 = symbol("T2", "T_2")

# The derived constants, defined in `printed` and `repaired`.
K = symbol("K", "K", positive=True)
K1 = symbol("K1", "K_1", positive=True)
K_T = symbol("K_T", "K_T")
M_bar = symbol("M_bar", r"\bar{M}")
M_bar_prime = symbol("M_bar_prime", r"\bar{M}'")
Theta_hat = symbol("Theta_hat", r"\hat{\Theta}")
X_hat = symbol("X_hat", r"\hat{X}")
V1_hat = symbol("V1_hat", r"\hat{V}_1")
V2_hat = symbol("V2_hat", r"\hat{V}_2")
c4, c5, c6, c7, c8 = (symbol(f"c{j}", f"c_{j}") for j in range(4, 9))
c4_prime, c5_prime, c6_prime, c7_prime, c8_prime = (symbol(f"c{j}_prime", f"c_{j}'") for j in range(4, 9))
D1 = symbol("D1", "D_1")
D2 = symbol("D2", "D_2")
E1 = symbol("E1", "E_1")
E15 = symbol("E15", "E_{1.5}")
E2 = symbol("E2", "E_2")
epsilon = symbol("epsilon", r"\varepsilon")
lam = symbol("lam", r"\lambda")
d3 = symbol("d3", "d_3")
d4 = symbol("d4", "d_4")
C1 = symbol("C1", "C_1")
C15 = symbol("C15", "C_{1.5}")
C2 = symbol("C2", "C_2")

# Shorthand.
t = k + K
g = 1 - rho**2
kappa_x = L / mu
kappa_theta = C / nu
r = L_theta / mu
three_halves = sp.Rational(3, 2)
