// compile MODULE.spv...: compiles each for the first Vulkan device, and prints a line of the driver's
// statistics. Nothing is run, so RADV can do it for a card that is not there.
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define MUST(call) \
    if ((call) < 0) exit((fprintf(stderr, "%s failed\n", #call), 1))

enum { HEADER_WORDS = 5, OP_ENTRY_POINT = 15, MAX_WORDS = 1 << 22, MAX_STATISTICS = 64 };
static uint32_t words[MAX_WORDS];

static VkDevice open_device(void) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo about = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    MUST(vkCreateInstance(&about, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice card;
    MUST(vkEnumeratePhysicalDevices(instance, &count, &card));
    const char *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkDeviceCreateInfo wanted = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    VkDevice device;
    MUST(vkCreateDevice(card, &wanted, NULL, &device));
    return device;
}

static const char *entry_point(void) {
    const uint32_t *instruction = words + HEADER_WORDS;
    while ((*instruction & 0xffff) != OP_ENTRY_POINT) instruction += *instruction >> 16;
    return (const char *)(instruction + 3);
}

static void compile(VkDevice device, VkPipelineLayout layout, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) exit((perror(path), 1));
    VkShaderModuleCreateInfo code = {
        VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = fread(words, 1, sizeof words, file), .pCode = words};
    fclose(file);
    VkComputePipelineCreateInfo wanted = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = entry_point()},
        .layout = layout};
    MUST(vkCreateShaderModule(device, &code, NULL, &wanted.stage.module));
    VkPipelineExecutableInfoKHR built = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR};
    MUST(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &wanted, NULL, &built.pipeline));

    uint32_t count = MAX_STATISTICS;
    VkPipelineExecutableStatisticKHR statistics[MAX_STATISTICS] = {0};
    PFN_vkGetPipelineExecutableStatisticsKHR statistics_of =
        (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
    MUST(statistics_of(device, &built, &count, statistics));
    printf("%s", entry_point());
    for (uint32_t at = 0; at < count; at++)
        printf("\t%s=%llu", statistics[at].name, (unsigned long long)statistics[at].value.u64);
    printf("\n");
}

int main(int count, char **paths) {
    VkDevice device = open_device();
    // cubecl passes the addresses of a kernel's buffers as push constants.
    VkPushConstantRange addresses = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 256};
    VkPipelineLayoutCreateInfo wanted = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .pushConstantRangeCount = 1, .pPushConstantRanges = &addresses};
    VkPipelineLayout layout;
    MUST(vkCreatePipelineLayout(device, &wanted, NULL, &layout));
    for (int at = 1; at < count; at++) compile(device, layout, paths[at]);
}
