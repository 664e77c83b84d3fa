# shellcheck shell=bash
# Runs commands under Vulkan's validation layer, sourced after install_vulkan. Falx has no code for this.

# start_validation LOG: every process from now on loads the layer, and its errors and warnings go to LOG.
start_validation() {
    validation_log=$1
    # Each process would truncate a file, and a test may hide the output of its child. So they all write to one pipe.
    exec {validation_pipe}> >(cat >"$validation_log")
    export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    export VK_KHRONOS_VALIDATION_LOG_FILENAME=/proc/$BASHPID/fd/$validation_pipe
    export VK_KHRONOS_VALIDATION_REPORT_FLAGS=error,warn
    export VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true
    # The layer's cache of valid modules is a file in the user's home, which each process would rewrite.
    export VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING=false
}

# Waits until the log has all that has been written so far, and prints it.
read_validation_log() {
    local mark="-- $RANDOM $SECONDS --"
    printf '\n%s\n' "$mark" >&"$validation_pipe"
    until grep -qaxF -e "$mark" "$validation_log" 2>/dev/null; do sleep 0.1; done
    grep -avE '^(-- [0-9]+ [0-9]+ --)?$' "$validation_log" || true
}

# require_validation COMMAND...: fails unless the layer, asked to describe itself to a command that uses Vulkan, says
# that it checks synchronisation. A layer that cannot load would otherwise pass everything.
require_validation() (
    start_validation "$validation_log.check"
    VK_KHRONOS_VALIDATION_REPORT_FLAGS=info "$@" >/dev/null
    if [[ $(read_validation_log) != *ENABLE_SYNCHRONIZATION_VALIDATION* ]]; then
        echo "Vulkan's validation layer is not checking synchronisation" >&2
        return 1
    fi
)

# Fails if the layer has said anything.
finish_validation() {
    local messages
    messages=$(read_validation_log)
    if [[ -n $messages ]]; then
        head -n 60 <<<"$messages" >&2
        echo "Vulkan's validation layer has complained; all its messages are in $validation_log" >&2
        return 1
    fi
}
