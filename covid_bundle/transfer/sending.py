"""Delivering DICOM files, by C-STORE or STOW-RS."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE
from pynetdicom.status import code_to_category
from requests import HTTPError, RequestException

from covid_bundle.errors import DeliveryError, UnreachableError, first_line
from covid_bundle.transfer.address import TITLE, Node
from covid_bundle.transfer.dicomweb import open_client
from covid_bundle.transfer.sockets import FASTER

CONNECT_SECONDS = 10
SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


def send_folder(folder: Path, destination: Node | str, own_title: str = TITLE) -> None:
    """The report goes last, so that what it refers to is there before it.

    Raises:
        DeliveryError: unless every file was stored.
    """
    datasets = sorted(map(dcmread, sorted(folder.glob("*.dcm"))), key=lambda each: each.Modality == "SR")
    if not datasets:
        return
    refused = (
        _store(datasets, destination, own_title) if isinstance(destination, Node) else _stow(datasets, destination)
    )
    if refused:
        raise DeliveryError(f"{destination} did not store {'; '.join(dict.fromkeys(refused))}.")


def _store(datasets: Sequence[Dataset], node: Node, own_title: str) -> list[str]:
    entity = AE(own_title)
    entity.connection_timeout = CONNECT_SECONDS
    for kind in {dataset.SOPClassUID for dataset in datasets}:
        for syntax in SYNTAXES:  # each by itself, so that the files need no conversion wherever theirs is taken
            entity.add_requested_context(kind, syntax)
    try:
        association = entity.associate(node.host, node.port, ae_title=node.title, evt_handlers=[FASTER])
    except OSError as error:
        raise UnreachableError(f"{node} cannot be reached: {error.strerror}.") from error
    if not association.is_established:
        answered = association.is_rejected or association.rejected_contexts
        raise UnreachableError(f"{node} refuses us as {own_title}." if answered else f"{node} does not answer.")
    refused, accepted = [], {context.abstract_syntax for context in association.accepted_contexts}
    try:
        for dataset in datasets:
            if dataset.SOPClassUID not in accepted:
                refused.append(f"{dataset.SOPClassUID.name}, which it does not take")
            elif not association.is_established or "Status" not in (answer := association.send_c_store(dataset)):
                raise UnreachableError(f"{node} broke off the transfer.")
            elif code_to_category(answer.Status) not in ("Success", "Warning"):
                refused.append(f"{dataset.SOPClassUID.name}, with the status {answer.Status:#06x}")
    finally:
        association.release()
    return refused


def _stow(datasets: Sequence[Dataset], url: str) -> list[str]:
    try:
        answer = open_client(url).store_instances(list(datasets))
    except HTTPError as error:
        return [f"the result: {first_line(error)}"]
    except RequestException as error:
        raise UnreachableError(f"{url} does not answer.") from error
    except (ValueError, SyntaxError) as error:
        raise DeliveryError(f"{url} does not answer as a DICOMweb server does.") from error
    return [f"a file, for the reason {each.get('FailureReason')}" for each in answer.get("FailedSOPSequence", ())]
