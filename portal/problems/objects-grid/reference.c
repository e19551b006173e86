/* Puts the whole image together and fills each object. It checks the generator's answers on small images. */
#include <stdio.h>
#include <stdlib.h>

static void require(int condition) {
    if (!condition)
        exit(1);
}

static int columns, rows;

static FILE *open_tile(const char *folder, int number, int *width, int *height) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, number);
    FILE *file = fopen(path, "rb");
    require(file && fscanf(file, "%d %d %d %d", &columns, &rows, width, height) == 4 && getc(file) == '\n');
    return file;
}

int main(int argc, char **argv) {
    int tile_width, tile_height, width, height;
    require(argc == 2);
    fclose(open_tile(argv[1], 0, &tile_width, &tile_height));
    fclose(open_tile(argv[1], columns * rows - 1, &width, &height));
    /* A white frame spares the filling any check of the image's edges. */
    size_t stride = (size_t)(columns - 1) * tile_width + width + 2;
    size_t area = stride * ((size_t)(rows - 1) * tile_height + height + 2);
    char *pixels = calloc(area, 1);
    require(pixels != NULL);
    for (int number = 0; number < columns * rows; number++) {
        FILE *file = open_tile(argv[1], number, &width, &height);
        char *row = pixels + (number / columns * tile_height + 1) * stride + number % columns * tile_width + 1;
        for (int y = 0; y < height; y++, row += stride) {
            for (int x = 0, is_black = 0, byte = 0; x < width || byte == 255; is_black ^= byte != 255) {
                require((byte = getc(file)) != EOF && x + byte <= width);
                for (int step = 0; step < byte; step++)
                    row[x++] = (char)is_black;
            }
        }
        require(getc(file) == EOF && !fclose(file));
    }

    size_t room = 1024, waiting = 0, *stack = malloc(room * sizeof *stack);
    long long objects = 0;
    for (size_t start = 0; start < area; start++) {
        if (!pixels[start])
            continue;
        objects++, pixels[start] = 0;
        for (stack[waiting++] = start; waiting;) {
            size_t at = stack[--waiting], around[] = {at - stride, at + stride, at - 1, at + 1};
            if (waiting + 4 > room)
                require((stack = realloc(stack, (room *= 2) * sizeof *stack)) != NULL);
            for (int side = 0; side < 4; side++)
                if (pixels[around[side]])
                    pixels[stack[waiting++] = around[side]] = 0;
        }
    }
    printf("%lld\n", objects);
    return 0;
}
