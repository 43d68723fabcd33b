package org.privsdk.demo;

import android.app.Activity;
import android.os.Bundle;
import android.widget.ArrayAdapter;
import android.widget.ListView;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import org.privsdk.PrivsdkException;

/** Shows the licences that the library's AARs put among the assets. */
public final class LicencesActivity extends Activity {
    private static final String FOLDER = "licences/privsdk";

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        // A list, because ONNX Runtime's notices are too long for one view to lay out.
        ArrayAdapter<String> paragraphs = new ArrayAdapter<>(this, R.layout.paragraph);
        ListView list = new ListView(this);
        list.setFitsSystemWindows(true);
        list.setDivider(null);
        list.setAdapter(paragraphs);
        setContentView(list);
        ((DemoApp) getApplication()).fromDisk(this::read, paragraphs::addAll, paragraphs::add);
    }

    private List<String> read() {
        List<String> paragraphs = new ArrayList<>();
        try {
            for (String name : getAssets().list(FOLDER)) {
                paragraphs.add(name);
                try (Scanner text = new Scanner(getAssets().open(FOLDER + "/" + name), "UTF-8")) {
                    text.useDelimiter("\\R\\s*\\R").forEachRemaining(paragraphs::add);
                }
            }
        } catch (IOException error) {
            throw new PrivsdkException("the licences cannot be read; install the app again", error);
        }
        return paragraphs;
    }
}
