"""Checks the test store with zeep, a third-party SOAP client, so that it and our client cannot share a mistake."""

import io

import pytest
import zeep
from lxml import etree

from tests.support.witsml_polling import make_stored_log
from tests.support.witsml_store import NAMESPACES, PASSWORD, USERNAME, WELL, WELLBORE, WitsmlStore

OPERATIONS = {  # the parts of each request and response
    "WMLS_GetVersion": ("", "Result:string"),
    "WMLS_GetFromStore": (
        "WMLtypeIn:string QueryIn:string OptionsIn:string CapabilitiesIn:string",
        "Result:short XMLout:string SuppMsgOut:string",
    ),
}


def build_wsdl(url):
    """Describe `OPERATIONS` as Energistics' WSDL does."""
    body = '<soap:body use="encoded" namespace="http://www.witsml.org/message/120"/>'
    messages = ports = bindings = ""
    for name, all_parts in OPERATIONS.items():
        for suffix, parts in zip(("", "Response"), all_parts, strict=True):
            elements = ('<part name="{}" type="xsd:{}"/>'.format(*part.split(":")) for part in parts.split())
            messages += f'<message name="{name}{suffix}">{"".join(elements)}</message>'
        ports += f"""<operation name="{name}">
            <input message="w:{name}"/><output message="w:{name}Response"/></operation>"""
        bindings += f"""<operation name="{name}">
            <soap:operation soapAction="http://www.witsml.org/action/120/Store.{name}"/>
            <input>{body}</input><output>{body}</output></operation>"""
    return f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xsd="http://www.w3.org/2001/XMLSchema"
        xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:w="urn:store" targetNamespace="urn:store">
        {messages}<portType name="Store">{ports}</portType>
        <binding name="Soap" type="w:Store">
        <soap:binding style="rpc" transport="http://schemas.xmlsoap.org/soap/http"/>{bindings}</binding>
        <service name="WMLS"><port name="Port" binding="w:Soap"><soap:address location="{url}"/></port></service>
        </definitions>"""


def connect_client(store):
    client = zeep.Client(io.BytesIO(build_wsdl(store.http_url).encode()))
    client.transport.session.auth = USERNAME.encode(), PASSWORD.encode()
    return client.service


@pytest.mark.parametrize("version", NAMESPACES)
def test_zeep_reads_version(version):
    with WitsmlStore([], version) as store:
        assert connect_client(store).WMLS_GetVersion() == version


@pytest.mark.parametrize(
    ("version", "curves", "options", "expected_result"),
    [
        ("1.4.1.1", "<logData><mnemonicList>TIME,HKLD</mnemonicList></logData>", "returnElements=data-only", 2),
        ("1.3.1.1", "<logCurveInfo><mnemonic>HKLD</mnemonic></logCurveInfo><logData><data/></logData>", "", 1),
    ],
)
def test_zeep_reads_truncated_page_from_inclusive_start(version, curves, options, expected_result):
    log = make_stored_log()
    query = f"""<logs xmlns="{NAMESPACES[version]}" version="{version}">
        <log uidWell="{WELL}" uidWellbore="{WELLBORE}" uid="run-1">
        <startDateTimeIndex>2023-11-14T22:13:30Z</startDateTimeIndex>{curves}</log></logs>"""
    with WitsmlStore([log], version, max_rows=3) as store:
        reply = connect_client(store).WMLS_GetFromStore("log", query, options, "")
    rows = [element.text.split(",") for element in etree.fromstring(reply.XMLout).iterfind(".//{*}data")]
    assert reply.Result == expected_result
    assert rows[0][0] == "2023-11-14T22:13:30.000+00:00"
    assert [float(hookload) for _, hookload in rows] == log.values[2:5, 3].tolist()


def test_store_rejects_omitted_empty_parameter():
    with WitsmlStore([]) as store, pytest.raises(zeep.exceptions.Fault, match="Invalid call"):
        connect_client(store).WMLS_GetFromStore("well", "<wells/>", "", zeep.xsd.SkipValue)
