// The devices command.
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/drivers.h"

static const char *const kind_names[] = {
    [SQUALL_DEVICE_CPU] = "cpu", [SQUALL_DEVICE_GPU] = "gpu", [SQUALL_DEVICE_OTHER] = "other"};

static void print_json(sq_device_infos devices) {
  json_t *rows = json_array();
  for (const squall_device_info *info = devices.items; info < devices.items + devices.count; info++)
    json_array_append_new(
        rows, json_pack("{ss so ss sb ss? so so si sI so}", "id", info->id, "name", sq_json_text(info->name), "kind",
                        kind_names[info->kind], "integrated", info->integrated, "pci_address",
                        *info->pci_address ? info->pci_address : NULL, "platform", sq_json_text(info->platform),
                        "driver", sq_json_text(info->driver), "compute_units", info->compute_units, "memory",
                        (json_int_t)info->memory, "problem", sq_json_text(info->problem)));
  sq_print_json(rows);
}

static void print_table(sq_arena *arena, sq_device_infos devices) {
  sq_table table = {arena};
  SQ_ROW(&table, "ID", "KIND", "NAME", "UNITS", "MEMORY", "PCI", "PLATFORM", "DRIVER", NULL);
  for (const squall_device_info *info = devices.items; info < devices.items + devices.count; info++)
    SQ_ROW(&table, info->id, info->integrated ? "igpu" : kind_names[info->kind], info->name,
           SQ_FORMAT(arena, "%d", info->compute_units), sq_format_bytes(arena, info->memory),
           *info->pci_address ? info->pci_address : "-", info->platform, info->driver,
           info->problem ? SQ_FORMAT(arena, "unusable: %s", info->problem) : NULL);
  sq_table_print(&table, "");
}

squall_status *sq_command_devices(const sq_arguments *arguments) {
  squall_device_list *list;
  SQ_TRY(squall_device_list_create(&list));
  const sq_device_infos devices = sq_describe_devices(arguments->arena, list);
  if (arguments->json)
    print_json(devices);
  else
    print_table(arguments->arena, devices);
  squall_status *status = sq_flush();
  sq_note_driver_advice(arguments->arena, devices);
  squall_device_list_free(list);
  return status;
}
