"""Checks the requests to the GitHub fake, and its replies, against GitHub's OpenAPI description.

usage: check_github_fake.py api.github.com.json EXCHANGES

The fake leaves out fields that the provider does not use, so `required` is not checked. Every field that it does give
must be described, and have the described type.
"""

import json
import re
import sys
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft4Validator

# The kinds of timeline entry overlap once nothing is required, so an entry's `event` picks its description.
ENTRIES = {
    "commented": "timeline-comment-event",
    "reviewed": "timeline-reviewed-event",
    "committed": "timeline-committed-event",
    "renamed": "renamed-issue-event",
    "labeled": "labeled-issue-event",
    "closed": "state-change-issue-event",
    "reopened": "state-change-issue-event",
    "merged": "state-change-issue-event",
}

with open(sys.argv[1]) as file:
    api = json.load(file)


def resolve(node):
    while "$ref" in node:
        _, *steps = node["$ref"].split("/")
        node = api
        for step in steps:
            node = node[step]
    return node


def faults(schema, value, place):
    schema = resolve(schema)
    if value is None and schema.get("nullable"):
        return []
    if options := schema.get("oneOf") or schema.get("anyOf"):
        return min((faults(option, value, place) for option in options), key=len)
    if schema.get("type") == "array" and isinstance(value, list):
        return [fault for item in value for fault in faults(schema["items"], item, place)]
    if "properties" in schema and isinstance(value, dict):
        described = schema["properties"]
        found = [f"{place}.{name} is not described" for name in value if name not in described]
        for name in value.keys() & described.keys():
            found += faults(described[name], value[name], f"{place}.{name}")
        return found
    own = {key: schema[key] for key in ("type", "enum") if key in schema}
    return [f"{place}: {error.message[:100]}" for error in Draft4Validator(own).iter_errors(value)]


def check(method, url, sent, status, reply):
    # A renamed repository redirects to its id, which the description does not list.
    path = re.sub(r"^/repositories/\d+", "/repos/owner/name", url.path)
    fitting = [it for it in api["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", it), path)]
    fitting = [it for it in fitting if method.lower() in api["paths"][it]]
    if not fitting:
        return path, [f"{method} {path} is not described"]
    template = min(fitting, key=lambda it: it.count("{"))
    operation, place, found = api["paths"][template][method.lower()], f"{method} {template}", []
    parameters = {it["name"]: it["schema"] for it in map(resolve, operation.get("parameters", []))}
    query = {name: json.loads(it) if re.fullmatch(r"\d+|true|false", it) else it for name, it in parse_qsl(url.query)}
    found += faults({"properties": parameters}, query, f"{place} query")
    if sent is not None:
        found += faults(operation["requestBody"]["content"]["application/json"]["schema"], sent, f"{place} body")
    if status < 300 and template.endswith("/timeline"):
        for entry in json.loads(reply):
            found += faults(api["components"]["schemas"][ENTRIES[entry["event"]]], entry, f"{place} {entry['event']}")
    elif status < 300:
        schema = resolve(operation["responses"][str(status)])["content"]["application/json"]["schema"]
        found += faults(schema, json.loads(reply), place)
    return place, found


operations, all_faults = set(), set()
with open(sys.argv[2]) as file:
    for line in set(file):
        method, url, sent, status, reply = json.loads(line)
        if not urlsplit(url).path.startswith("/api/v4") and urlsplit(url).path != "/again":
            operation, found = check(method, urlsplit(url), sent, status, reply)
            operations.add(operation)
            all_faults.update(found)
print(*sorted(all_faults), f"{len(operations)} operations, {len(all_faults)} faults", sep="\n")
sys.exit(1 if all_faults or not operations else 0)
