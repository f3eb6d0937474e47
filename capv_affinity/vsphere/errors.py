"""What can go wrong with a vCenter, in words for a Placement."""

import ssl
from typing import Any

from pyVmomi import vim, vmodl


class VCenterError(Exception):
    pass


class LoginError(VCenterError):
    """The credentials were refused. Trying again soon would lock the account."""

    BACK_OFF = 600.0
    """vCenter locks an account after five failures in three minutes, and CAPV is probably using them up as well."""


class UntrustedError(VCenterError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; set spec.thumbprint on the VSphereCluster, "
            "or run the controller with --insecure-skip-vcenter-verification"
        )
        self.cause = cause
        """Without the advice, which is for the controller's users."""


class TransportError(VCenterError):
    """No answer came, so a write may or may not have happened."""


class StaleError(VCenterError):
    """A precondition no longer holds, and nothing was written."""


def from_fault(fault: Any) -> VCenterError:
    if isinstance(fault, vim.fault.InvalidLogin):
        return LoginError("the user name or password was refused")
    if isinstance(fault, vim.fault.NoPermission):
        target = f" on {fault.object._wsdlName} {fault.object._moId}" if fault.object else ""
        return VCenterError(f"the privilege {fault.privilegeId} is missing{target}")
    if isinstance(fault, vmodl.fault.ManagedObjectNotFound):
        return StaleError("the object no longer exists")
    details = [fault.msg or fault._wsdlName, *(message.message for message in fault.faultMessage or ())]
    return VCenterError(" ".join(dict.fromkeys(filter(None, details))))


def from_transport(error: Exception) -> VCenterError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return UntrustedError(f"its certificate is not trusted ({error.verify_message})")
    return TransportError(f"no answer: {str(error) or type(error).__name__}")
