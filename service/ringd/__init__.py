"""The ringd daemon and its command line. Private: programs use the wire API or `ringd_client`."""

__version__ = "0.1.0"
