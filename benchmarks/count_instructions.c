/* A QEMU plugin that prints the instructions run so far whenever an aarch64 program calls getppid. */

#include <inttypes.h>
#include <stdio.h>

#define GETPPID 173

/* From qemu-plugin.h, which Debian does not ship. */
struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, int64_t));

int qemu_plugin_version = PLUGIN_VERSION;
static uint64_t instructions;

static void on_run(unsigned thread, void *count) {
    if (thread == 0) instructions += (uintptr_t)count;
}

static void on_translation(uint64_t plugin, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_call(uint64_t plugin, unsigned thread, int64_t number, int64_t result) {
    if (number == GETPPID) fprintf(stderr, "instructions %" PRIu64 "\n", instructions);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_call);
    return 0;
}
