"""Commit to a log of 100,000 entries with one hash, and show an auditor that an entry is in it.

Start a daemon with `ringd serve`, then run this file.
"""

from ringd_client import Client, verify

ENTRIES = [f"payment {n}: {n * 7919 % 1000} EUR".encode() for n in range(100_000)]
AUDITED = 31_415


def main() -> None:
    with Client() as client:
        tree = client.merkle("rfc6962", messages=ENTRIES, prove=[AUDITED])
    [proof] = tree.proofs
    print(f"root of {tree.size} entries, by {tree.kernel}: {tree.root}")
    print(f"the proof of entry {AUDITED} has {len(proof.siblings)} hashes")

    # The auditor needs neither the log nor the daemon: only the published root and size.
    for entry in ENTRIES[AUDITED], ENTRIES[AUDITED].replace(b"EUR", b"USD"):
        found = verify("rfc6962", tree.root, tree.size, proof, message=entry)
        print(f"{entry.decode()!r} is {'in' if found else 'not in'} the log")


if __name__ == "__main__":
    main()
