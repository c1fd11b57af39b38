"""A fake of DingTalk's dws, with its flags, time formats and errors as its source has them.

In the folder that it runs in, `messages` has a line of JSON for each message, and `calls` gets one for each call.
A file named as a command's last word holds the exit code and the output with which that command is to fail.
"""

import json
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]

PAGING = {"limit", "cursor"}
COMMANDS = {
    "profile list": set(),
    "contact user search": {"query"},
    "chat search": {"query", *PAGING},
    "chat message list-mentions": {"conversation-id", "start", "end", *PAGING},
    "chat message search-advanced": {"query", "sender-ids", "conversation-ids", "start", "end", *PAGING},
    "chat message query-send-status": {"open-task-id"},
    "chat message reply": {"group", "ref-msg-id", "ref-sender", "content", "uuid"},
}
PEOPLE = [
    {"userId": "namesake", "openDingTalkId": "D-namesake", "name": "Owner"},
    {"userId": "owner", "openDingTalkId": "D-owner", "name": "Owner"},
    {"userId": "sender", "openDingTalkId": "D-sender", "name": "Sender"},
]
GROUPS = [{"openConversationId": f"cid{number}==", "title": f"Team {number}"} for number in range(150)]


def fail(code: int, category: str, reason: str) -> NoReturn:
    print(json.dumps({"error": {"code": code, "category": category, "reason": reason}}, indent=2), file=sys.stderr)
    sys.exit(code)


def parse(words: list[str]) -> tuple[str, dict[str, str]]:
    first = next(index for index, word in enumerate(words) if word.startswith("--"))
    command, rest, flags = " ".join(words[:first]), iter(words[first:]), {}
    for word in rest:
        name, equals, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or name not in {*COMMANDS[command], "profile", "format", "yes"}:
            fail(3, "validation", "unknown_flag")
        flags[name] = value if equals or name == "yes" else next(rest)
    return command, flags


def page(items: list[Json], flags: dict[str, str]) -> tuple[list[Json], Json]:
    start = int(flags["cursor"])
    end = start + int(flags["limit"])
    return items[start:end], {"hasMore": end < len(items), "nextCursor": str(end)}


def search(flags: dict[str, str], only_mentions: bool) -> Json:
    start, end = (round(datetime.fromisoformat(flags[name]).timestamp() * 1000) for name in ("start", "end"))
    if end <= start:
        fail(3, "validation", "empty_range")
    chat = flags.get("conversation-id", flags.get("conversation-ids"))
    found = [
        message
        for message in map(json.loads, reversed(Path("messages").read_text().splitlines()))
        if start <= message["ms"] <= end
        and chat in (None, message["chat"])
        and flags.get("sender-ids") in (None, message["senderOpenDingTalkId"])
        and flags.get("query", "") in (message["content"] or "")
        and (not only_mentions or "@Owner" in (message["content"] or ""))
    ]
    found, paging = page(found, flags)
    chats: dict[str, Json] = {}
    for message in found:
        at = datetime.fromtimestamp(message.pop("ms") / 1000, timezone(timedelta(hours=8)))
        chat = message.pop("chat")
        empty = {"openConversationId": chat, "title": "Team", "singleChat": chat.startswith("direct"), "messages": []}
        chats.setdefault(chat, empty)["messages"].append({"createTime": f"{at:%Y-%m-%d %H:%M:%S}", **message})
    return {"conversationMessagesList": list(chats.values()), **paging} if chats else paging


def result(command: str, flags: dict[str, str]) -> Json | list[Json]:
    if flags["profile"] != "corp:owner":
        fail(2, "auth", "not_authenticated")
    match command.split()[-2:]:
        case ["user", "search"]:
            return [person for person in PEOPLE if flags["query"] in person["name"]]
        case ["chat", "search"]:
            groups, paging = page([group for group in GROUPS if flags["query"] in group["title"]], flags)
            return {"groups": groups, **paging}
        case [_, "reply"]:
            return {"openTaskId": "task"}
        case [_, "query-send-status"]:
            return {"sendStatus": "SUCCESS", "openMessageId": "sent"}
        case _:
            return search(flags, command.endswith("list-mentions"))


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print("dws version v1.0.61 (50eb73a0, 2026-08-31T14:46:17Z)")
        return
    command, flags = parse(sys.argv[1:])
    with Path("calls").open("a") as calls:
        calls.write(json.dumps({"command": command, **flags}) + "\n")
    if (fault := Path(command.split()[-1])).exists():
        code, output = json.loads(fault.read_text())
        print(json.dumps(output) if output else "", file=sys.stderr if code else sys.stdout)
        sys.exit(code)
    if command == "profile list":
        print(json.dumps({"profiles": [{"profile": "corp:owner", "userId": "owner", "userName": "Owner"}]}))
    else:
        print(json.dumps({"success": True, "result": result(command, flags)}))


main()
