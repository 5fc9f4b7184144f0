#include "diskio/record/swap.h"

#include <string.h>
#include <sys/stat.h>

#include "base/device.h"
#include "base/file.h"
#include "result/records/definitions.h"
#include "result/writer.h"

u64 swap__define_area(struct writer *writer, u32 volume)
{
    struct file_record area = {0};
    char text[16384], *rest = text;
    struct stat status;

    if (file__read_text(text, sizeof(text), "/proc/swaps"))
        return 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *path = file__unescape(strsep(&line, " \t"));

        if (*path != '/' || stat(path, &status) ||
            device__of(S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev) != volume)
            continue;
        if (area.path)
            return 0;
        area = (struct file_record){writer__new_id(writer), path, device__of(status.st_dev),
                                    S_ISBLK(status.st_mode) ? FILE_BLOCK_DEVICE : 0, status.st_ino};
    }
    if (area.id)
        writer__add(writer, &file_type, &area);
    return area.id;
}
