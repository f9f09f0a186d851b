"""A suite as JUnit XML. An invalid case is an error, so that no CI takes it for a pass."""

import re
from xml.etree import ElementTree as ET

from hilbench.verdicts import CaseResult, Suite

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(suite: Suite) -> str:
    groups = suite.by_procedure()
    if not suite.complete:
        reason = "the suite ended before its last case"
        groups["hilbench"] = [CaseResult("hilbench", "complete", "invalid", reason=reason)]
    everything = [result for results in groups.values() for result in results]
    root = ET.Element("testsuites", _counts(everything), name="hilbench", time=str(suite.wall_s))
    facts = {"config": suite.config, "config_digest": suite.config_digest, "clock": suite.clock}
    for name, results in groups.items():
        group = ET.SubElement(root, "testsuite", _counts(results), name=name)
        properties = ET.SubElement(group, "properties")
        for key, value in (facts | suite.versions).items():
            ET.SubElement(properties, "property", name=key, value=value)
        for result in results:
            _add_case(group, result)
    for name, why in suite.left_out.items():
        group = ET.SubElement(root, "testsuite", _counts([]), name=name, tests="1", skipped="1")
        case = ET.SubElement(group, "testcase", classname=name, name="all")
        ET.SubElement(case, "skipped", message=why)
    ET.indent(root)
    text = ET.tostring(root, "unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text) + "\n"


def _counts(results: list[CaseResult]) -> dict[str, str]:
    verdicts = [result.verdict for result in results]
    failures, errors = verdicts.count("fail"), verdicts.count("invalid")
    return {"tests": str(len(results)), "failures": str(failures), "errors": str(errors)}


def _add_case(group: ET.Element, result: CaseResult) -> None:
    names = {"classname": result.procedure, "name": result.case, "time": f"{result.sim_s:.3f}"}
    case = ET.SubElement(group, "testcase", names)
    if result.verdict != "pass":
        tag = "failure" if result.verdict == "fail" else "error"
        ET.SubElement(case, tag, message=result.why, type=result.verdict).text = result.why
    lines = [*map(str, result.criteria), *(f"retried: {why}" for why in result.retried)]
    ET.SubElement(case, "system-out").text = "\n".join(lines)
