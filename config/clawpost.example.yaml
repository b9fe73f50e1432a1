# Clawpost's settings. Everything is optional and commented out; the values shown are the defaults, except in
# the examples for providers, owners, ignore and channels. To use a line, remove the "# " in front of it and in
# front of the sections that it is in.
#
# ${NAME} reads the environment or the .env file in the home folder. CLAWPOST__GATEWAY__PORT=8080 overrides
# gateway.port, and likewise for any key. Durations read like 500ms, 20s, 30m, 2h and 7d.
# ---

# gateway:
#   bind: 127.0.0.1
#   port: 18789
#   auth:
#     token: ${CLAWPOST_TOKEN}       # left out: generated once and kept in the home folder's `token` file
#   allowed_origins: []              # web pages that may open /ws, such as https://admin.example.org

# log: info                          # error | warn | info | debug
# timezone: Asia/Shanghai            # left out: the system's

# providers:                         # left out: those whose key is in the environment, such as OPENAI_API_KEY
#   deepseek:                        # a well-known name needs only its key
#     api_keys: ["${DEEPSEEK_API_KEY}"]
#   local:
#     api: openai                    # chat completions
#     base_url: http://127.0.0.1:8081/v1
#     api_keys: []                   # each retry takes the next key
#     default_model: smol            # what `local` alone stands for
#     stream: true
#     stream_usage: true             # false for a server that refuses `stream_options`

# agent:
#   model: local/smol                # left out: a provider's default model, or the built-in `echo`
#   system_prompt: You are a helpful assistant in a chat app.
#   thinking: default                # default | off | minimal | low | medium | high
#   context_tokens: 32000            # how much history the model is sent
#   idle_timeout: 2m                 # the longest wait for more of a reply
#   turn_timeout: 10m                # the longest turn, retries included
#   retry_delay: 1s                  # before the first of three retries; it doubles

# owners: ["telegram:12345"]         # channel:id, as /whoami shows it

# ignore:                            # a message that matches all of one rule gets no answer
#   - { channel: telegram, sender: "67890" }
#   - { chat: "-1001234", type: voice }
#   - pattern: "(?i)^off the record"

# queue:
#   policy: enqueue                  # while a run is active: enqueue | discard | interrupt
#   mode: followup                   # how enqueued messages are taken: followup | steer | collect
#   cap: 5                           # waiting turns in one session
#   overflow: merge                  # past the cap: merge | discard
#   max_concurrent: 16               # runs in the whole gateway
#   max_waiting: 10000               # waiting turns in the whole gateway
#   quiet_window: 1s                 # gathers albums, long pastes and, in collect mode, all messages
#   max_window: 5s                   # the quiet window restarts with each message, up to this

# streaming:
#   min_chars: 30                    # before a draft opens or a block is sent
#   max_chars: 4000                  # in one block
#   break: paragraph                 # where a block may end: paragraph | line | sentence
#   delay: 200ms                     # a quicker reply is sent whole, with no typing and no draft

# delivery:
#   timeout: 15s                     # for one call to a platform
#   retry_delay: 1s                  # before a call or a connection is tried again; it doubles up to a minute
#   expire_after: 24h                # a reply that is still unsent by then is given up on

# store:
#   retention: 30d                   # for message records and outbox entries; transcripts are kept

# channels:
#   telegram:                        # the name is yours; `type` defaults to it
#     token: ${TELEGRAM_TOKEN}
#     api_root: https://api.telegram.org
#     allow_from: ["12345"]          # members; "*" admits anyone as a guest; others are offered pairing
#     groups:                        # groups in which everyone is admitted as a guest
#       "-1001234": { require_mention: true }
#     rate_limit: true               # false lifts the pacing, for a private API server
#     streaming: true                # false sends each reply only when it is finished
#     link_previews: false
#     poll_timeout: 30s
#   home:
#     type: webhook
#     secret: ${HOOK_SECRET}
#     callback_url: http://127.0.0.1:9000/replies
