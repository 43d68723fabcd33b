package org.privsdk;

/** Floats in row-major order, and their shape. */
final class Tensor {
    final float[] values;
    final long[] shape;

    Tensor(float[] values, long... shape) {
        this.values = values;
        this.shape = shape;
    }

    static Tensor of(float... values) {
        return new Tensor(values, values.length);
    }

    static Tensor ofRows(float[]... rows) {
        int width = rows[0].length;
        float[] values = new float[rows.length * width];
        for (int row = 0; row < rows.length; row++) {
            System.arraycopy(rows[row], 0, values, row * width, width);
        }
        return new Tensor(values, rows.length, width);
    }
}
