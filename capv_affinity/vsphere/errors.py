"""The errors of vCenter requests. Their messages are written to be shown in a Placement."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from xml.parsers.expat import ExpatError

from pyVmomi import vim, vmodl


class VCenterError(Exception):
    pass


class LoginError(VCenterError):
    """The credentials were refused. Trying again soon would lock the account."""

    BACK_OFF = 600.0
    """Seconds between logins. Five failures in three minutes lock the account, and CAPV is probably failing too."""


class CertificateError(VCenterError):
    """The server's certificate was rejected, so no request was sent."""


class UntrustedError(CertificateError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; set spec.thumbprint on the VSphereCluster (for shared credentials or with --nodes, "
            "--shared-vcenter SERVER=THUMBPRINT), or run the controller with --vcenter-ca-file or "
            "--insecure-skip-vcenter-verification"
        )
        self.cause = cause
        """The message without the advice, which applies only to the controller."""


class TransportError(VCenterError):
    """No answer came, so a write may or may not have happened."""


class StaleError(VCenterError):
    """A precondition no longer holds, and nothing was written."""


class RefusedError(VCenterError):
    """vCenter understood the request and refused it."""


class BusyError(RefusedError):
    """vCenter refused because of the VM's current state, so trying another host would not help."""


class SessionEndedError(VCenterError):
    """The session had ended, so the request had no effect."""


class PrivilegeError(VCenterError):
    def __init__(self, privilege: str | None, target: Any, name: str = "") -> None:
        self.privilege, self.target = privilege, target
        what = f"the privilege {privilege}" if privilege else "a privilege"
        if target is None:
            super().__init__(f"{what} is missing")
        else:
            which = f"{name} ({target._moId})" if name else target._moId
            super().__init__(f"{what} is missing on {target._wsdlName} {which}")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except vmodl.MethodFault as fault:
        raise from_fault(fault) from None
    except (OSError, HTTPException, ExpatError) as error:
        raise _from_transport(error) from None


def from_fault(fault: Any) -> VCenterError:
    if isinstance(fault, vim.fault.InvalidLogin):
        return LoginError("the user name or password was refused")
    if isinstance(fault, vim.fault.NotAuthenticated):  # check first: this is a subclass of NoPermission
        return SessionEndedError("the session has ended")
    if isinstance(fault, vim.fault.NoPermission):
        return PrivilegeError(fault.privilegeId, fault.object)
    if isinstance(fault, vmodl.fault.ManagedObjectNotFound):
        return StaleError("the object no longer exists")
    details = [fault.msg or fault._wsdlName, *(message.message for message in fault.faultMessage or ())]
    faults = vim.fault
    is_busy = isinstance(fault, (faults.TaskInProgress, faults.ConcurrentAccess, faults.InvalidPowerState))
    return (BusyError if is_busy else RefusedError)(" ".join(dict.fromkeys(filter(None, details))))


def _from_transport(error: Exception) -> VCenterError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return UntrustedError(f"its certificate is not trusted ({error.verify_message})")
    return TransportError(f"no answer: {str(error) or type(error).__name__}")
