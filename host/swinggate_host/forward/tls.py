"""Whom to trust, who we are, and what a failed handshake means."""

import ssl
from pathlib import Path
from typing import NoReturn

from swinggate_common.errors import UserError

HOSTNAME_MISMATCH, IP_MISMATCH, NOT_YET_VALID, EXPIRED = 62, 64, 9, 10  # OpenSSL's X509_V_ERR codes
OUR_CERTIFICATE = "it does not accept the client certificate"
MISTAKES = {  # by part of OpenSSL's reason
    "WRONG_VERSION_NUMBER": "it does not speak TLS on this port. Check the port, or use mqtt:// or http://",
    "RECORD_LAYER_FAILURE": "it does not speak TLS on this port. Check the port, or use mqtt:// or http://",
    "ALERT_CERTIFICATE_REQUIRED": "it wants a client certificate. Give --cert FILE and --key FILE",
    "ALERT_UNKNOWN_CA": f"{OUR_CERTIFICATE}, which no authority that it trusts has signed. Check --cert",
    "ALERT_CERTIFICATE_EXPIRED": f"{OUR_CERTIFICATE}, which has expired. Renew it",
    "CERTIFICATE": f"{OUR_CERTIFICATE}, or wants one. Check --cert",
    "ALERT_HANDSHAKE_FAILURE": "it wants a client certificate (--cert FILE), or shares no cipher with this computer",
    "PROTOCOL": "it does not offer TLS 1.2 or later. Upgrade it",
}


def context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    def no_passphrase() -> NoReturn:
        raise UserError(f"{key_file or cert_file} has a passphrase. Make a copy without one, with `openssl pkey`.")

    try:
        made = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot use {ca_file} for --ca: {error.strerror}. Give a certificate in PEM form.") from None
    if not cert_file:
        if key_file:
            raise UserError("--key goes with a client certificate. Add --cert FILE.")
        return made
    try:
        for path in filter(None, (cert_file, key_file)):
            path.open().close()
        made.load_cert_chain(cert_file, key_file, no_passphrase)
    except ssl.SSLError as error:
        if "MISMATCH" in (error.reason or "") or error.reason == "NO_CERTIFICATE_ASSIGNED":
            raise UserError(
                f"{key_file or cert_file} does not hold the key of the certificate in {cert_file}."
            ) from None
        remedy = "Give --cert a certificate and --key its private key, both in PEM form."
        raise UserError(f"cannot find a certificate in {cert_file} and a key in {key_file or 'it'}. {remedy}") from None
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}.") from None
    return made


def mistake(error: BaseException) -> str | None:
    """What a person must mend, if this is such an error."""
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "Give --ca FILE, with the certificate of the authority that signed it"
        if error.verify_code in (HOSTNAME_MISMATCH, IP_MISMATCH):
            remedy = "Use a host name that it is made out to"
        elif error.verify_code in (NOT_YET_VALID, EXPIRED):
            remedy = "Check this computer's date, or renew the certificate"
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}). {remedy}"
    reason = getattr(error, "reason", None) if isinstance(error, ssl.SSLError) else None
    return next((cause for part, cause in MISTAKES.items() if part in (reason or "")), None)
