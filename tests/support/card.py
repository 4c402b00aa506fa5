"""A smart card made of SoftHSM2, with a PIV attestation chain of the test's own making."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.machine import write_files

MODULE = "/usr/lib/softhsm/libsofthsm2.so"
PIN = "246810"
SLOT_POLICY = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.41482.3.8"), b"\1\1")


class Issuer:
    """A key with its certificate, which signs itself if there is no `parent`."""

    def __init__(self, name, parent=None, *extensions, public_key=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        parent = parent or self
        builder = x509.CertificateBuilder(
            parent.name, self.name, public_key or self.key.public_key(),
            x509.random_serial_number(), datetime.datetime(2020, 1, 1),
            datetime.datetime(2021, 1, 1))
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        self.certificate = builder.sign(parent.key, hashes.SHA256())

    def as_zon(self):
        pem = self.certificate.public_bytes(serialization.Encoding.PEM).decode()
        return "\n" + "".join(f"\\\\{line}\n" for line in pem.splitlines())


def maker(name="Card maker"):
    return Issuer(name, None, x509.BasicConstraints(True, None))


class Card:
    def __init__(self, machine, curve="prime256v1"):
        self.machine = machine
        self.tokens = machine.home / "tokens"
        self.tokens.mkdir()
        write_files(machine.home, {"softhsm.conf": f"directories.tokendir = {self.tokens}\n",
                                   "pin": PIN + "\r\n"})
        machine.env["SOFTHSM2_CONF"] = str(machine.home / "softhsm.conf")
        machine.run("softhsm2-util", "--init-token", "--free", "--label", "card", "--pin", PIN,
                    "--so-pin", PIN)
        self.tool("--keypairgen", "--key-type", f"EC:{curve}", "--id", "02")
        self.prompting_uri = f"pkcs11:token=card;id=%02?module-path={MODULE}"
        self.uri = f"{self.prompting_uri}&pin-source=file:{machine.home}/pin"

    def tool(self, *words):
        return self.machine.run("pkcs11-tool", "--module", MODULE, "--token-label", "card",
                                "--login", "--pin", PIN, *words)

    def public_key(self):
        path = self.machine.home / "card.der"
        self.tool("--read-object", "--type", "pubkey", "--id", "02", "--output-file", path)
        return serialization.load_der_public_key(path.read_bytes())

    def attest(self, *issuers):
        """Stores these certificates, and one for the card's key from the last of them."""
        slot = Issuer("Slot 9c", issuers[-1], SLOT_POLICY, public_key=self.public_key())
        for number, issuer in enumerate([*issuers, slot]):
            path = self.machine.home / "certificate.der"
            path.write_bytes(issuer.certificate.public_bytes(serialization.Encoding.DER))
            self.tool("--write-object", path, "--type", "cert", "--id", f"1{number}",
                      "--label", f"X.509 Certificate for PIV Attestation {number}")

    def pull_out(self):
        self.tokens.rename(self.machine.home / "drawer")
        self.tokens.mkdir()
