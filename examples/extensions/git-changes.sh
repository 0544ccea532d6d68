#!/bin/sh
# Keeps the size of the uncommitted changes in the footer.

# pith starts each request in the same way, so its id can be cut out without a JSON parser.
while read -r line; do
    id=${line#'{"jsonrpc":"2.0","id":'}
    id=${id%%,*}
    case $line in
    '{"jsonrpc":"2.0","id":'"$id"',"method":"initialize"'*)
        printf '{"jsonrpc":"2.0","id":%s,"result":{"events":["session_start","turn_end"]}}\n' "$id"
        ;;
    '{"jsonrpc":"2.0","id":'*)
        # Answering first lets the agent go on while git works.
        printf '{"jsonrpc":"2.0","id":%s,"result":null}\n' "$id"
        changes=$(LC_ALL=C git --no-optional-locks diff --shortstat HEAD 2>/dev/null)
        printf '{"jsonrpc":"2.0","method":"status","params":{"key":"git","text":"%s"}}\n' "${changes# }"
        ;;
    esac
done
