"""A temporary certificate authority, made with the openssl program."""

import ssl

from tests.support.system import require_program, run_command


class CertificateAuthority:
    def __init__(self, directory, subject="/DC=org/DC=example/CN=Test CA"):
        self.directory = directory
        self.hashed_directory = directory / "hashed"
        self.hashed_directory.mkdir(parents=True)
        self._create_certificate("ca", subject, "-addext", "keyUsage=keyCertSign,cRLSign")
        (self.hashed_directory / "ca.pem").write_bytes((directory / "ca.crt").read_bytes())
        self._run_openssl("rehash", "hashed")

    def _run_openssl(self, *arguments):
        run_command(require_program("openssl"), *arguments, cwd=self.directory)

    def _create_certificate(self, name, subject, *options):
        key_options = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key")
        self._run_openssl("req", "-x509", *key_options, "-days", 2, "-subj", subject, "-out", f"{name}.crt", *options)

    def issue(self, name, subject, extension="subjectAltName=IP:127.0.0.1", by="ca"):
        """Return the path of a file with the certificate, its key and its issuer's certificate."""
        signer_options = ("-CA", f"{by}.crt", "-CAkey", f"{by}.key")
        self._create_certificate(
            name, subject, *signer_options, "-addext", "basicConstraints=CA:FALSE", "-addext", extension
        )
        file_names = (f"{name}.crt", f"{name}.key", f"{by}.crt")
        (self.directory / f"{name}.pem").write_text(
            "".join((self.directory / file_name).read_text() for file_name in file_names)
        )
        return self.directory / f"{name}.pem"

    def revoke(self, name):
        (self.directory / "index").touch()
        (self.directory / "ca.conf").write_text("[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=sha256\n")
        ca_command = ("ca", "-config", "ca.conf", "-cert", "ca.crt", "-keyfile", "ca.key")
        self._run_openssl(*ca_command, "-revoke", f"{name}.crt")
        self._run_openssl(*ca_command, "-gencrl", "-crldays", 2, "-out", "hashed/ca.crl")
        self._run_openssl("rehash", "hashed")

    def create_client_context(self, certificate=None):
        context = ssl.create_default_context(capath=self.hashed_directory)
        if certificate:
            context.load_cert_chain(certificate)
        return context
