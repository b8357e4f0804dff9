"""Miki's model and Paris's formula, written out apart from the product's."""

import numpy as np
from scipy.integrate import quad


def porous(thickness, flow_resistivity, gap=0.0):
    return {"porous": {"thickness": thickness, "flow_resistivity": flow_resistivity, "gap": gap}}


def tabulated(frequencies, impedances):
    parts = {"frequencies": frequencies, "real": np.real(impedances), "imag": np.imag(impedances)}
    return {"impedance": {name: np.asarray(values, float).tolist() for name, values in parts.items()}}


def miki(frequencies, thickness, flow_resistivity, gap=0.0, sound_speed=343):
    """Return a layer's impedance, by passing the pressure and the flow at its rigid back through the gap and itself."""
    x, k0 = 1000 * np.divide(frequencies, flow_resistivity), 2 * np.pi * np.divide(frequencies, sound_speed)
    z, k = 1 + (5.50 - 8.43j) * x**-0.632, k0 * (1 + (7.81 - 11.41j) * x**-0.618)
    pressure, flow = np.cos(k0 * gap), 1j * np.sin(k0 * gap)
    cosine, sine = np.cos(k * thickness), np.sin(k * thickness)
    return (cosine * pressure + 1j * z * sine * flow) / (1j * sine / z * pressure + cosine * flow)


def paris(impedance):
    def absorbed(angle):
        return (1 - abs((impedance * np.cos(angle) - 1) / (impedance * np.cos(angle) + 1)) ** 2) * np.sin(2 * angle)

    return quad(absorbed, 0, np.pi / 2)[0]
