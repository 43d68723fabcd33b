package org.privsdk.android;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.android.Phone.await;

import androidx.work.NetworkType;
import androidx.work.WorkInfo;
import androidx.work.impl.StartStopToken;
import androidx.work.impl.WorkManagerImpl;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Samples;
import org.privsdk.study.MockServer;
import org.robolectric.RobolectricTestRunner;

@RunWith(RobolectricTestRunner.class)
public class UploadWorkerTest {
    private final Phone phone = new Phone().permitted();
    private final Study study = phone.study;

    @Test
    public void anUploadEndsWhenTheSystemStopsItAndLosesNothing() throws IOException {
        try (ServerSocket mute = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            mute.setSoTimeout(90_000);
            await(study.join(phone.link(mute.getLocalPort()), false));
            assertEquals(NetworkType.CONNECTED, phone.work(UploadWorker.HOURLY).getConstraints().getRequiredNetworkType());
            phone.runTask(Phone.READ);
            StartStopToken job = phone.connect();
            await(() -> phone.work(UploadWorker.SOON).getState() == WorkInfo.State.RUNNING);
            try (Socket waiting = mute.accept()) {
                assertTrue(waiting.getInputStream().read() > 0);
                WorkManagerImpl.getInstance(phone.app).getProcessor()
                        .stopWork(job, WorkInfo.STOP_REASON_CONSTRAINT_CONNECTIVITY);
                await(() -> phone.uploads.getActiveCount() == 0);
            }
        }
        await(() -> phone.work(UploadWorker.SOON).getState() == WorkInfo.State.ENQUEUED);
        assertEquals(1, study.device().status().queued());
        // A timeout would have left a failure behind.
        assertTrue(Samples.text(phone.app.getNoBackupFilesDir().toPath().resolve("study/state.json"))
                .contains("\"failures\":0"));
    }

    @Test
    public void aWithdrawalByTheResearcherEndsTheConsentAndTheUploads() throws IOException {
        try (MockServer server = new MockServer(() -> System.currentTimeMillis() / 1000)) {
            await(study.join(phone.link(server.port()), true));
            phone.runTask(Phone.READ);
            server.script.add("401 {\"error\":\"invalid_token\"}");
            phone.upload();
            assertTrue(study.message(), study.message().contains("revoked"));
            assertNotNull(phone.notice(Notices.PROBLEM));

            server.script.add("410 {\"error\":\"withdrawn\"}");
            study.upload();
            phone.upload();
            assertFalse(study.hasConsent());
            assertEquals(WorkInfo.State.CANCELLED, phone.work(UploadWorker.HOURLY).getState());
        }
    }
}
